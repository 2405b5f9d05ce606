import dataclasses
import re
import shlex

import numpy as np
import pytest
from conftest import ROOT

from cage_torch import make_synthetic
from cage_torch.cli import settings
from cage_torch.learners.registry import EXPERIMENTS

PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```(bash|python)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run(page, cli, tmp_path):
    cohort, names = make_synthetic(70, 200, effect=0.8), {}
    cohort.to_frame()[:50].T.to_csv(tmp_path / "expr.tsv.gz", sep="\t")
    cohort.to_frame()[50:].T.to_csv(tmp_path / "new.tsv", sep="\t")
    status = cohort.samples["label"].map({"case": "cancer", "control": "benign"})
    sheet = status.to_frame("status").assign(age=np.arange(70) + 20, sex=["F", "M"] * 35, site=np.arange(70) % 7)
    sheet.to_csv(tmp_path / "samples.tsv", sep="\t")
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            _, _, module, *arguments = shlex.split(line)
            fewer = ["evaluation.repeats=2", "evaluation.permutations=2"] if module.endswith("run") else []
            assert "Wrote" in cli(module.removeprefix("cage_torch."), *arguments, *fewer)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_every_setting_is_documented():
    studies = EXPERIMENTS.values()
    kinds = (
        settings.RunSettings,
        settings.DataSettings,
        settings.ValidationSettings,
        settings.Plan,
        settings.Decision,
        settings.PredictSettings,
    )
    words = set(
        re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", (ROOT / "docs" / "settings.md").read_text("utf-8"))))
    )
    assert {field.name for kind in (*studies, *kinds) for field in dataclasses.fields(kind)} <= words
