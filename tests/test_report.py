import base64
import os
import shutil
from xml.etree import ElementTree

import pytest

from cage_torch import make_synthetic

HTML = "<img src=x onerror=alert(1)>"
EVERY_CLASSIFIER = {"ROC curve", "Calibration", "Confusion matrix"}
STUDIES = {
    "averaging": (
        ["evaluation.repeats=3", "model.subset_size=[5,10]"],
        {"Metrics by subset size", "The ensemble against its candidates"},
    ),
    "classify": (["evaluation.repeats=1", "evaluation.permutations=3"], {"Permutation test"}),
    "cage": (
        ["model.max_features=12"],
        {"Loss against the number of features", "Scree plot", "Scores by class"},
    ),
    "matryoshka": (
        ["model.shuffles=19"],
        {"Set sizes against chance", "RatioSV", "The clustered score matrix"},
    ),
}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CAGE_TORCH_NEEDS_BROWSER") else pytest.skip)("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def awkward(tmp_path):
    """Genes, samples and a class whose names are HTML, mathematics and a formula."""
    cohort = make_synthetic(36, 60, 6, 1.0)
    labels = cohort.samples["label"].replace({"case": f"{HTML}$^$", "control": "=_b"})
    table = cohort.to_frame().add_prefix(f"</td>{HTML}").assign(label=labels).add_prefix(HTML, axis=0)
    table.to_csv(tmp_path / "a.csv")
    return "data=file", "data.path=a.csv", "evaluation.folds=2"


def visit(browser, path):
    page, troubles = browser.new_page(), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    page.on(
        "request",
        lambda request: request.url.startswith(("data:", path.as_uri())) or troubles.append(request.url),
    )
    page.goto(path.as_uri())
    assert troubles == [] and page.locator("img, script").count() == 0
    for figure in page.locator("figure").all():
        assert figure.locator("svg").bounding_box()["height"] > 100 and figure.locator("svg path").count() > 5
        ElementTree.fromstring(base64.b64decode(figure.locator("a[download]").get_attribute("href").partition(",")[2]))
    return page


@pytest.mark.parametrize("study", STUDIES)
def test_a_report_draws_offline_and_shows_html_as_text(study, browser, awkward, cli, tmp_path):
    settings, figures = STUDIES[study]
    cli("run", f"experiment={study}", *awkward, *settings, "hydra.run.dir=out")
    report = tmp_path / "out" / "report.html"
    page = visit(browser, report)
    assert set(page.locator("h3").all_inner_texts()) >= EVERY_CLASSIFIER | figures and "chance" in page.inner_text("h1")
    assert f"</td>{HTML}planted" in page.inner_text("body")
    assert ("3 stratified splits" if study == "averaging" else "2-fold") in page.inner_text("body")
    first = report.read_text(encoding="utf-8")
    report.unlink()
    (tmp_path / "a.csv").unlink()
    cli("report", "path=out")
    assert report.read_text(encoding="utf-8") == first


def test_a_sweeps_page(browser, awkward, cli, tmp_path):
    cli(
        "run",
        "-m",
        *awkward,
        "evaluation.repeats=1",
        "report=false",
        f"data.label=label,'{HTML}'",
        "hydra.sweep.dir=out",
        fails=True,
    )
    page = visit(browser, tmp_path / "out" / "report.html")
    assert page.inner_text("h1") == "1 of 2 jobs finished" and HTML in page.inner_text("table")
