import json
import shutil

import pytest
from selenium import webdriver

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


@pytest.fixture(scope="session")
def browser():
    programs = shutil.which("chromium"), shutil.which("chromedriver")
    if not all(programs):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1100,900"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        yield driver


@pytest.fixture
def show(ablate, browser, studies, tmp_path):
    """Opens a sweep's report. The page must log nothing, and ask for nothing but itself."""
    file = tmp_path / "report.html"

    def open_report(sweep, *options, folder=studies):
        ablate("report", sweep, "--dir", folder, "-o", file, *options)
        browser.get(file.as_uri())

    yield open_report
    assert browser.get_log("browser") == []
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    requests = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    urls = {r["request"]["url"] for r in requests if r["documentURL"] == file.as_uri()}
    assert urls - {"data:,"} == {file.as_uri()}
