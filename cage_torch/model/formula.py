"""A model as a table from which anyone can compute its probabilities. docs/file-formats.md explains the columns."""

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
    if predictor.slopes is None or predictor.slopes.tolist() != [1] or not isinstance(outcome, Classes):
        raise InputError(f"This model is no panel, and has no one formula. {option('experiment', 'panel')} gives one.")
    assert predictor.log_prior is not None and predictor.winsor_limit is not None
    prior = predictor.log_prior.numpy() + (0 if outcome.point.shift is None else outcome.point.shift)
    intercepts = predictor.intercept.numpy() + (prior if outcome.positive is None else np.diff(prior))

    rows: list[dict[str, Any]] = []
    for member, name in enumerate(outcome.effect_names):
        terms = [{"kind": "intercept", "term": "(intercept)", "coefficient": intercepts[member]}]
        terms += _genes(model, member) + _covariates(model, member)
        rows += [{"class": name, **term} for term in terms]
    rows += _references(model)
    cut = outcome.point.cut or [1 / len(outcome.names)] * len(outcome.names)
    for name, level in zip(outcome.effect_names, cut[-len(outcome.effect_names) :], strict=True):
        rows.append({"class": name, "kind": "threshold", "term": "(threshold)", "level": level})
    return pd.DataFrame(rows, columns=COLUMNS)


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
