"""Tables that describe the saved model: its top genes across patients, and its covariates' odds ratios."""

import numpy as np
import pandas as pd

from cage_torch.engine.moments import centre_, inverse_of
from cage_torch.learners.training import Table
from cage_torch.model.model import Model
from cage_torch.outcomes.classes.odds_ratios import odds_ratios
from cage_torch.outcomes.classes.outcome import Classes
from cage_torch.study.dataset import Dataset

MOST_GENES = 20
MOST_SAMPLES = 300


def model_tables(model: Model, dataset: Dataset, table: Table) -> dict[str, pd.DataFrame]:
    tables = {"top_expression": _top_expression(model, dataset, table)}
    if model.predictor.covariate_coef is not None and isinstance(dataset.outcome, Classes):
        tables["odds_ratios"] = _odds_ratios(model, dataset)
    return tables


def _top_expression(model: Model, dataset: Dataset, table: Table) -> pd.DataFrame:
    """Z-scores, a row for each gene and training sample, in the order of a heat map's rows and columns."""
    effects = np.nan_to_num((model.predictor.net_coef(len(model.genes)) * model.scale.sd).numpy())
    sizes = np.linalg.norm(effects, axis=0)
    top = np.argsort(-sizes, kind="stable")[: min(MOST_GENES, max(1, np.count_nonzero(sizes)))]
    samples = np.sort(np.random.default_rng(0).permutation(dataset.training)[:MOST_SAMPLES])
    rows = table.compute.tensor(dataset.cohort.genes.get_indexer(model.genes[top]))
    values = table.values[rows][:, table.compute.tensor(samples)].double()
    _, sd = centre_(values[None])
    z = (values * inverse_of(sd).mT).cpu().numpy()

    # Genes go by the stratum in which they are highest, and samples by their own.
    strata = dataset.strata[samples]
    means = pd.DataFrame(z.T).groupby(strata).mean().to_numpy()
    by_gene, by_sample = np.lexsort((-means.max(0).round(4), means.argmax(0))), strata.argsort(kind="stable")
    roster = dataset.roster().iloc[samples[by_sample]]
    return pd.DataFrame(
        {
            "gene": model.genes[top[by_gene]].repeat(len(samples)),
            "sample": np.tile(roster["sample"], len(top)),
            "label": np.tile(roster["label"], len(top)),
            "z": z[np.ix_(by_gene, by_sample)].ravel().round(3),
        }
    )


def _odds_ratios(model: Model, dataset: Dataset) -> pd.DataFrame:
    """For a unit of each number, and for each category against its covariate's commonest."""
    training, predictor, everything = dataset.training, model.predictor, dataset.model_covariates
    assert everything is not None and predictor.covariate_coef is not None
    columns = everything[training]
    terms: list[tuple[str, str | None, str | None, int, int]] = []
    start = 0
    for name, categories in dataset.encoding.items():
        if categories is None:
            terms.append((name, None, None, start, -1))
        else:
            base = int(np.nansum(columns[:, start : start + len(categories)], 0).argmax())
            others = [number for number in range(len(categories)) if number != base]
            terms += [(name, categories[each], categories[base], start + each, start + base) for each in others]
        start += 1 if categories is None else len(categories)
    table = pd.DataFrame(terms, columns=["covariate", "category", "against", "column", "base"])
    own, base = table.pop("column").to_numpy(int), table.pop("base").to_numpy(int)

    slope = 1.0 if predictor.slopes is None else float(predictor.weights @ predictor.slopes)
    coef = np.pad(predictor.covariate_coef.numpy() * slope, ((0, 0), (0, 1)))  # A number's base is that last zero.
    if len(coef) > 1:  # Each class's score counts only against the others'.
        coef = (coef - coef.mean(0)) * len(coef) / (len(coef) - 1)
    design = np.hstack([columns[:, own], columns[:, start + 1 :]])  # with any tied batches but the first
    contrasts, parts = dataset.outcome.contrasts(dataset.targets[training]), []
    for number, name in enumerate(dataset.outcome.effect_names):
        alone = odds_ratios(design, contrasts[:, number], dataset.patients[training])[: len(own)]
        in_model = np.exp(coef[number, own] - coef[number, base])
        parts.append(pd.concat([table, alone], axis=1).assign(in_model=in_model, **{"class": name}))
    joined = pd.concat(parts, ignore_index=True)
    return joined[["class", *joined.columns[:-1]]]
