"""`ablate doctor` and `ablate remove`, with real processes."""

import json
import shutil

from support.hosts import NAMES
from support.lab import ONE_RUN, until


def findings(process, check):
    return [row for row in json.loads(process.stdout) if row["check"] == check]


def statuses(process, check):
    return [row["status"] for row in findings(process, check)]


def test_alone_it_trains_a_gang_on_this_host_and_leaves_nothing(lab):
    (lab.path / "tmp").mkdir()
    doctor = lab.ablate("doctor", "--format", "json", env={"TMPDIR": str(lab.path / "tmp")})
    assert statuses(doctor, "devices") == ["ok"]
    assert statuses(doctor, "connection") == ["skipped"]
    (group,) = findings(doctor, "group")
    assert group["status"] == "ok"
    assert not list((lab.path / "tmp").iterdir())
    assert not lab.dir.exists()


def test_it_names_a_broken_engine_and_a_cache_that_cannot_be_written(lab):
    (lab.path / "bin").mkdir()
    lab.program = shutil.copy(lab.program, lab.path / "bin")
    assert "has no engine" in lab.ablate("doctor").stdout

    engine = lab.path / "bin" / "ablate-engine"
    engine.write_text("#!/bin/sh\necho 'libtorch.so: not found' >&2\nexit 127\n")
    engine.chmod(0o755)
    doctor = lab.ablate("doctor", "--format", "json", code=1, env={"ABLATE_CACHE": f"{engine}/x"})
    assert "libtorch.so: not found" in findings(doctor, "devices")[0]["finding"]
    cache = findings(doctor, "storage")[0]
    assert cache["status"] == "problem"
    assert "ABLATE_CACHE" in cache["remedy"]


def test_it_reports_a_service_without_workers_and_one_that_is_down(lab):
    server = lab.server()
    doctor = lab.remote("doctor", "--format", "json")
    assert "over TLS" in findings(doctor, "connection")[0]["finding"]
    assert statuses(doctor, "workers") == ["warning"]
    assert statuses(doctor, "clocks") == ["ok"]
    assert statuses(doctor, "group") == ["skipped"]

    as_worker = ("doctor", "--connect", lab.dir / "connect-worker.json", "--format", "json")
    assert statuses(lab.ablate(*as_worker), "connection") == ["ok"]

    server.kill()
    assert statuses(lab.ablate(*as_worker, code=1), "connection") == ["problem"]
    doctor = lab.remote("doctor", code=1)
    assert "does not answer" in doctor.stdout
    assert "--listen" in doctor.stdout


def test_it_tells_workers_that_reach_each_other_from_those_that_do_not(cluster, lab):
    cluster.server()
    for name in NAMES[1:]:
        cluster.worker(name)
    until(lambda: len(json.loads(cluster.remote("workers", "--format", "json").stdout)) == 2)
    (group,) = findings(cluster.remote("doctor", "--format", "json"), "group")
    assert group["status"] == "ok"
    assert all(name in group["finding"] for name in NAMES[1:])

    cluster.separate()
    doctor = cluster.remote("doctor", "--format", "json", "--timeout", 8, code=1)
    (group,) = findings(doctor, "group")
    assert group["status"] == "problem"
    assert "reach each other" in group["remedy"]
    assert lab.sql("SELECT * FROM runs") == []


def test_a_removed_sweep_leaves_the_views_and_its_results_are_reused(lab):
    sweep = lab.sweep(**ONE_RUN)
    lab.ablate("run", sweep)
    before = lab.fingerprint()
    lab.server()
    assert "tiny" in lab.remote("remove", "tinny", code=2).stderr
    assert "with 1 run" in lab.remote("remove", "tiny").stdout
    assert lab.sql("SELECT * FROM runs") == lab.sql("SELECT * FROM results") == []
    assert "1 reused" in lab.remote("submit", sweep).stdout
    assert lab.fingerprint() == before
