"""A model as a table from which anyone can compute its predictions. docs/panels.md explains the columns."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cage_torch.errors import InputError
from cage_torch.naming import option
from cage_torch.outcomes.classes.outcome import Classes

if TYPE_CHECKING:
    from cage_torch.model.model import Model

COLUMNS = ["class", "kind", "term", "category", "coefficient", "transform", "low", "high", "if_missing", "level"]


def formula_table(model: "Model") -> pd.DataFrame:
    predictor, outcome = model.predictor, model.outcome
    if predictor.slopes is None or predictor.slopes.tolist() != [1]:
        raise InputError(f"This model is no panel, and has no one formula. {option('experiment', 'panel')} gives one.")
    intercepts, last_rows = predictor.intercept.numpy(), _link_rows(model)
    if isinstance(outcome, Classes):
        assert predictor.log_prior is not None
        prior = predictor.log_prior.numpy() + (0 if outcome.point.shift is None else outcome.point.shift)
        intercepts, last_rows = (
            intercepts + (prior if outcome.positive is None else np.diff(prior)),
            _thresholds(outcome),
        )

    rows: list[dict[str, Any]] = []
    for member, name in enumerate(outcome.effect_names):
        terms = [{"kind": "intercept", "term": "(intercept)", "coefficient": intercepts[member]}]
        terms += _genes(model, member) + _covariates(model, member)
        rows += [{"class": name, **term} for term in terms]
    return pd.DataFrame(rows + _references(model) + last_rows, columns=COLUMNS)


def _thresholds(outcome: Classes) -> list[dict[str, Any]]:
    cut = outcome.point.cut or [1 / len(outcome.names)] * len(outcome.names)
    return [
        {"class": name, "kind": "threshold", "term": "(threshold)", "level": level}
        for name, level in zip(outcome.effect_names, cut[-len(outcome.effect_names) :], strict=True)
    ]


def _link_rows(model: "Model") -> list[dict[str, Any]]:
    """What turns a risk score or a predicted value into the rest of a prediction."""
    predictor, rows = model.predictor, []
    if predictor.risk_cuts is not None:
        rows += [("risk_cut", term, level) for term, level in zip(("low", "high"), predictor.risk_cuts, strict=True)]
    if predictor.hazards is not None:
        terms = model.outcome.tabulate(np.array([model.null_prediction])).columns[2:]
        rows += [("hazard", term, level) for term, level in zip(terms, predictor.hazards, strict=True)]
    if predictor.margin is not None:
        rows.append(("margin", "(margin)", predictor.margin[0]))
    return [{"kind": kind, "term": term, "level": float(level)} for kind, term, level in rows]


def _genes(model: "Model", member: int) -> list[dict[str, Any]]:
    predictor, transform = model.predictor, model.transform
    assert predictor.winsor_limit is not None
    formula = transform.formula or "x"
    if transform.kind == "counts":
        if transform.depth != "reference":
            raise InputError("This panel was aligned to counts without its reference genes, so it has no formula.")
        scaled = f"max(x / size, {transform.floor:.0f})" if transform.floor else "x / size"
        formula = f"log2({scaled} + {transform.prior:.0f})"
    by_gene = (predictor.genes, predictor.coef, predictor.fill, predictor.winsor_limit)
    return [
        {
            "kind": "gene",
            "term": model.genes[gene],
            "coefficient": coef,
            "transform": formula,
            "low": fill - limit,
            "high": fill + limit,
            "if_missing": fill,
        }
        for gene, coef, fill, limit in zip(*(each[member].tolist() for each in by_gene), strict=True)
    ]


def _covariates(model: "Model", member: int) -> list[dict[str, Any]]:
    coef, fill = model.predictor.covariate_coef, model.predictor.covariate_fill
    if coef is None or fill is None:
        return []
    columns: list[tuple[str, str | None]] = []
    for name, categories in model.covariates.items():
        columns += [(name, None)] if categories is None else [(name, each) for each in categories]
    return [
        {"kind": "covariate", "term": name, "category": category, "coefficient": weight, "if_missing": mean}
        for (name, category), weight, mean in zip(columns, coef[member].tolist(), fill.tolist(), strict=True)
    ]


def _references(model: "Model") -> list[dict[str, Any]]:
    reference = model.transform.reference
    if reference is None:
        return []
    return [
        {"kind": "reference", "term": model.genes[gene], "level": level}
        for gene, level in zip(reference.genes.tolist(), reference.levels.tolist(), strict=True)
    ]
