"""docs/worked-study.md shows what its commands print. `CAGE_TORCH_UPDATE_DOCS=1` rewrites its figures to match."""

import os
import re
import shlex
from pathlib import Path

import pytest
from conftest import ROOT

PAGE = ROOT / "docs" / "worked-study.md"
COHORTS = {"blaveri": "blaveri", "stransky": "stransky", "dyrskjot": "dyrskjot2003"}
STEP = re.compile(r"```sh\n(.*?)```\n```text\n(.*?)```", re.DOTALL)
FIGURE = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+)?)")


@pytest.fixture
def bladder(shared, tmp_path):
    for name, source in COHORTS.items():
        folder = shared / "corpus" / "transfer" / "bladder_stage" / source
        if not folder.is_dir():
            pytest.skip(f"the bladder cohort {source} is absent from the folder of real data")
        (tmp_path / f"{name}.tsv.gz").write_bytes((folder / "expression.tsv.gz").read_bytes())
        (tmp_path / f"{name}_samples.tsv").write_bytes((folder / "samples.tsv").read_bytes())


def run(cli, commands, **options):
    printed = []
    for line in commands.replace("\\\n", "").splitlines():
        match shlex.split(line):
            case ["cat", path]:
                printed.append(Path(path).read_text("utf-8"))
            case ["python", "-m", module, *arguments]:
                printed.append(cli(module.removeprefix("cage_torch."), *arguments, **options))
            case _:
                pytest.fail(f"cannot run: {line}")
    return " ".join(" ".join(printed).split())


def as_printed(shown, printed):
    """The shown text with the printed figures, to the same digits. Its lines, cut at `...`, must come in order."""
    pieces, position = re.split(r"(\s*(?:\.\.\.|\n)\s*)", shown), 0
    for number, piece in list(enumerate(pieces))[::2]:
        parts = FIGURE.split(piece)
        words = [re.escape(re.sub(r"\s+", " ", each)) for each in parts[::2]]
        found = re.compile(FIGURE.pattern.join(words)).search(printed, position)
        assert found, f"'{piece}' is not in: {printed[position:]}"
        digits = [len(each.partition(".")[2]) for each in parts[1::2]]
        parts[1::2] = [f"{float(value):.{places}f}" for value, places in zip(found.groups(), digits, strict=True)]
        pieces[number], position = "".join(parts), found.end()
    return "".join(pieces)


def require_close(shown, current):
    """Counts are exact, and other figures within 0.02, or two percentage points."""
    for line, now in zip(shown.splitlines(), current.splitlines(), strict=True):
        for old, new in zip(FIGURE.finditer(line), FIGURE.findall(now), strict=True):
            margin = 0.02 if "." in old[0] else 2 if line[old.end() :].startswith(("%", " points")) else 0
            assert abs(float(old[0]) - float(new)) <= margin + 1e-9, f"the page has '{line}', but it is now '{now}'"


def test_the_worked_study_shows_what_its_commands_print(bladder, cli):
    page = PAGE.read_text("utf-8")
    steps = STEP.findall(page)
    assert len(steps) == page.count("```sh") == page.count("```text") > 0
    for commands, shown in steps:
        current = as_printed(shown, run(cli, commands))
        if os.environ.get("CAGE_TORCH_UPDATE_DOCS") == "1":
            page = page.replace(shown, current)
            PAGE.write_text(page, "utf-8")
        else:
            require_close(shown, current)

    assert Path("validated/panel.csv").read_bytes() == Path("panel/panel.csv").read_bytes()
    (validation,) = [commands for commands, _ in steps if "validation.align=true" in commands]
    assert "on a different scale" in run(cli, validation.replace("validation.align=true", ""), fails=True)
