"""scripts/package, and its packages in new environments."""

from support.deployed import ROOT, call, foreign_libraries, require_set_up, run_quickstart, set_up


def test_the_packages_install_and_run_a_sweep(tmp_path):
    require_set_up()
    channel = tmp_path / "channel"
    call(ROOT / "scripts/package", channel)

    def create(package):
        prefix = tmp_path / package
        set_up('install_packages "$@"', prefix, "--channel", channel.as_uri(), package)
        return prefix

    base = create("ablate-base")
    assert not list(base.glob("lib/libtorch*")) and not (base / "bin/ablate-engine").exists()
    assert (base / "share/bash-completion/completions/ablate").stat().st_size
    assert (base / "share/ablate/deploy/grafana/dashboards/sweep.json").stat().st_size
    for program in ("ablate", "ablate-parquet"):
        assert foreign_libraries(base / "bin" / program, base) == []

    full = create("ablate")
    assert foreign_libraries(full / "bin/ablate-engine", full) == []
    run_quickstart(full, tmp_path / "home")
