"""The second process that draws a run's report."""

import pytest

from cage_torch import evaluate
from cage_torch.cli import artist
from cage_torch.study.result import Study


@pytest.fixture(scope="module")
def study(planted):
    return evaluate(*planted, repeats=1, permutations=0)


def test_it_draws_the_page_that_this_process_would(study, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('A banner', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    expected = study.to_html()
    monkeypatch.delattr(Study, "to_html")
    with artist.hired() as begin:
        assert begin(study)() == expected


def test_if_it_fails_this_process_draws(study, monkeypatch):
    monkeypatch.setattr(artist, "__name__", "no_such_module")
    monkeypatch.setattr(Study, "to_html", lambda self: "drawn here")
    with artist.hired() as begin:
        assert begin(study)() == "drawn here"
