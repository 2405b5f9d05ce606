"""docs/python-reference.md has every public name, with its true signature, and explains every parameter."""

import inspect
import re

import pytest
from conftest import ROOT

import cage_torch
from cage_torch.estimators.base import Estimator

PAGE = (ROOT / "docs" / "python-reference.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))
# They take the package's inner types, so the page only names them.
INNER_STEPS = {"assemble", "check", "predict_cohort", "predict_matrix", "tabulate"}
# scikit-learn makes these for each estimator.
GENERATED = re.compile(r"set_\w+_request")


def written(name, function):
    """A signature without its annotations or `self`."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return f"{name}{inspect.Signature([each.replace(annotation=each.empty) for each in parameters])}"


def own_methods(kind):
    return {
        name: member
        for name, member in inspect.getmembers(kind, inspect.isroutine)
        if not name.startswith("_")
        and not GENERATED.fullmatch(name)
        and getattr(member, "__module__", None) is not None
        and member.__module__.startswith("cage_torch")
    }


def test_the_sections_are_the_public_names():
    assert set(SECTIONS) - {"Everywhere", "Every estimator"} == set(cage_torch.__all__)


@pytest.mark.parametrize("name", cage_torch.__all__)
def test_signatures_are_true_and_parameters_explained(name):
    public, text = getattr(cage_torch, name), SECTIONS[name] + SECTIONS["Everywhere"]
    callables = {} if name in ("InputError", "Model", "Study") else {name: public}  # Users do not build those.
    if inspect.isclass(public):
        callables |= own_methods(public)
        text += SECTIONS["Every estimator"] if issubclass(public, Estimator) else ""
    text = " ".join(text.split())
    for each, function in callables.items():
        if name == "Model" and each in INNER_STEPS:
            assert f"`{each}`" in text
            continue
        assert written(each, function) in text
        parameters = set(inspect.signature(function).parameters) - {"self"}
        assert not {parameter for parameter in parameters if f"`{parameter}`" not in text}
