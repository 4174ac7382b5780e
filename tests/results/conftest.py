import pytest

from support.made_up import HOSTILE, KEEPS_STANDARD, VARIANTS, add_study, made_up


@pytest.fixture(scope="session")
def studies(tmp_path_factory):
    """A folder with the sweeps `hybrids`, `sixty`, `own` and one with hostile names."""
    folder = tmp_path_factory.mktemp("studies") / "ablate-runs"
    with made_up(folder) as database:
        add_study(database, "hybrids", VARIANTS[:3], ["uniform", "even"])
        add_study(database, "sixty", VARIANTS, list(KEEPS_STANDARD), layers=24)
        names = [HOSTILE, "[*"]
        for hidden in (64, 128):
            grid = {"model.hidden": hidden, "data.text": HOSTILE}
            add_study(database, HOSTILE, names, names, grid=grid, host=HOSTILE)
        database.seed_rule("own", 3, 12, 0.02)
        database.cell("own", "standard", "uniform", [3.0, 3.2, 3.1])
        for window, extra in ((16, 8192), (None, 0)):
            own = {"source": HOSTILE + "\n" * 10**5, "extra_parameters": extra}
            grid = {"options.sliding.window": window}
            database.cell("own", "sliding", "even", [4.0, 4.201, 4.1], grid=grid, **own)
        database.cell("own", "mlp", "uniform", [4.0, 4.201, 4.1], extra_parameters=-256)
    return folder
