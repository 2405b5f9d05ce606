"""Shinmura's study of the separating sets: other discriminants on each, and the matrix of their scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from cage_torch.device import Compute
from cage_torch.engine import solver
from cage_torch.engine.moments import centre_
from cage_torch.engine.pca import decompose
from cage_torch.grouping import alike
from cage_torch.learners.matryoshka.discriminants import fisher_ldf, hard_margin_svm, ratio_sv, revised_lp_oldf
from cage_torch.learners.matryoshka.linear_program import Undecided
from cage_torch.learners.matryoshka.search import Search, stack
from cage_torch.learners.matryoshka.separability import Hyperplane
from cage_torch.learners.training import Table, TrainingSet, logistic_problems
from cage_torch.outcomes.classes.outcome import TWO_CLASSES
from cage_torch.threads import meanwhile

DISCRIMINANTS = ("rip", "hsvm", "lp_oldf", "fisher_ldf", "logistic")
BAND = 16  # Sets are padded to a common size in bands, so that small ones do not pay for the largest.


def describe_sets(
    search: Search, signs: np.ndarray, planes: Sequence[Hyperplane], compute: Compute
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """A row for each set, a row for each of their genes, and RIP's scores as [sets, samples]."""
    standard, sets, coefficients = search.standard.cpu().numpy(), [], []

    def classical(rip: Hyperplane) -> list[Hyperplane | None]:
        fits: list[Hyperplane | None] = []
        for discriminant in (hard_margin_svm, revised_lp_oldf, fisher_ldf):
            try:
                local = discriminant(standard[rip.genes], signs)
                fits.append(local._replace(genes=rip.genes).on_raw_scale(search.centre, search.scale))
            except Undecided:
                fits.append(None)
        return fits

    regressions: dict[int, Hyperplane] = {}
    for band in alike(len(plane.genes) // BAND for plane in planes):
        regressions.update(zip(band, _logistic(search, signs, [planes[n] for n in band], compute), strict=True))
    with meanwhile(classical, planes) as by_plane:
        by_set = list(zip(planes, by_plane, strict=True))
    for number, (rip, others) in enumerate(by_set, 1):
        fits = [rip, *others, regressions[number - 1].on_raw_scale(search.centre, search.scale)]
        row: dict[str, float] = {"set": number, "size": len(rip.genes)}
        columns = {"set": np.full(len(rip.genes), number), "gene": rip.genes}
        for name, fit in zip(DISCRIMINANTS, fits, strict=True):
            columns[name] = np.full(len(rip.genes), np.nan) if fit is None else fit.coef
            if fit is not None:
                row[f"{name}_errors"] = fit.errors(search.raw, signs)
                row[f"{name}_ratio_sv"] = ratio_sv(fit.scores(search.raw), signs)
                row[f"{name}_intercept"] = fit.intercept
        sets.append(row)
        coefficients.append(columns)
    scores = np.array([plane.scores(search.raw) for plane in planes]).reshape(len(planes), len(signs))
    if not planes:
        return pd.DataFrame(columns=["set", "size"]), pd.DataFrame(columns=["set", "gene"]), scores
    by_gene = {name: np.concatenate([each[name] for each in coefficients]) for name in coefficients[0]}
    return pd.DataFrame(sets), pd.DataFrame(by_gene), scores


def _logistic(search: Search, signs: np.ndarray, planes: Sequence[Hyperplane], compute: Compute) -> list[Hyperplane]:
    """Every set separates, so each fit is the engine's at its stated small ridge."""
    everyone = np.arange(len(signs))
    training = TrainingSet(everyone, (signs > 0).astype(int), everyone, TWO_CLASSES, ())
    problems = logistic_problems(Table(search.standard, compute), [training], compute.tensor(stack(planes)[0])[None], 0)
    fits = solver.solve(replace(problems, sizes=compute.tensor([len(plane.genes) for plane in planes])), compute)
    solved = zip(planes, fits.coef.cpu().numpy(), fits.intercept.tolist(), strict=True)
    return [Hyperplane(plane.genes, coef[: len(plane.genes)], intercept) for plane, coef, intercept in solved]


def signal_structure(scores: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The standardised scores' explained variance, and each sample's components and Ward cluster."""
    from scipy.cluster import hierarchy

    if len(scores) == 0:
        return pd.DataFrame(columns=["component", "explained_variance_ratio"]), pd.DataFrame()
    standard = torch.tensor(scores[None], device="cpu")
    standard /= centre_(standard, missing=False)[1].unsqueeze(2)
    found = decompose(standard)
    variance = found.singular[0].square().numpy()
    variance, first = variance[variance > 0], np.pad(found.scores[0].numpy(), ((0, 1), (0, 0)))
    tree = hierarchy.ward(standard[0].numpy().T)
    samples = {
        "PC1": first[0],
        "PC2": first[1],
        "ward_cluster": hierarchy.fcluster(tree, 2, "maxclust"),
        "ward_order": hierarchy.leaves_list(tree).argsort() + 1,
    }
    components = {
        "component": np.arange(len(variance)) + 1,
        "explained_variance_ratio": variance / variance.sum(),
    }
    return pd.DataFrame(components), pd.DataFrame(samples)
