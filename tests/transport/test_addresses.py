"""Which addresses the connect file and the ranks of a gang get, on hosts of the test's own."""

import json
import subprocess
from pathlib import Path

from support.hosts import NAMES
from support.lab import ONE_RUN
from support.scripted import starts, use_engine

HOME, AWAY, _ = NAMES


def test_a_name_that_only_its_own_host_knows_still_leads_to_the_coordinator(cluster, lab):
    source = Path(__file__).with_name("stand_in_nss.c")
    library = lab.path / "libnss_standin.so.2"
    subprocess.run(["g++", "-xc", "-shared", "-fPIC", "-o", library, source], check=True)
    (lab.path / "nsswitch.conf").write_text("hosts: files standin\n")
    (lab.path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions attempts:1\n")
    home = cluster.hosts[HOME]
    for name in ("nsswitch.conf", "resolv.conf"):
        home.run("mount", "--bind", lab.path / name, f"/etc/{name}")
    hosts = cluster.folders[HOME] / "hosts"
    inside = {"wrapper": home.wrapper, "env": {"LD_LIBRARY_PATH": str(lab.path)}}

    def published():
        server = lab.server("--listen", "0.0.0.0:7070", **inside)
        return server, json.loads(lab.connect_file.read_text())

    hosts.write_text(f"{cluster.address(HOME)} {HOME}.example.org {HOME}\n")
    server, connect = published()
    assert connect["address"] == f"{HOME}:7070"
    server.kill()

    hosts.write_text("127.0.0.1 localhost\n")
    server, connect = published()
    assert connect["address"] == f"{cluster.address(HOME)}:7070"
    (lab.path / "named.json").write_text(json.dumps(connect | {"address": f"{HOME}:7070"}))
    lab.ablate("workers", "--connect", "named.json", **inside)


def test_the_ranks_of_two_workers_on_one_host_meet_on_loopback(cluster, lab):
    use_engine(lab, "begin(); conclude()")
    cluster.server()
    cluster.worker(AWAY)
    own = cluster.folders[AWAY]
    arguments = ("--connect", own / "connect.json", "--dir", own / "second", "--slots", 1)
    lab.start("worker", *arguments, wrapper=cluster.hosts[AWAY].wrapper)
    cluster.remote("submit", lab.sweep(**ONE_RUN, resources={"ranks": 2}))
    cluster.remote("wait", "tiny")
    assert [start["spec"]["rendezvous_host"] for start in starts(lab)] == 2 * ["127.0.0.1"]
