import itertools
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from cage_torch import InputError, matryoshka, minimum_misclassifications
from cage_torch.learners.matryoshka import discriminants, findings, margins, vertices
from cage_torch.learners.matryoshka.separability import WideSeparator


def separable(X, y):
    rows = np.column_stack([X, np.ones(len(y))]) * (2 * y - 1)[:, None]
    return linprog(np.zeros(rows.shape[1]), A_ub=-rows, b_ub=-np.ones(len(y)), bounds=(None, None)).status == 0


def exhaustive_mnm(X, y):
    for count in itertools.count():
        for dropped in itertools.combinations(range(len(y)), count):
            if separable(np.delete(X, dropped, 0), np.delete(y, dropped)):
                return count


def recount(result, X, y):
    return int(((X @ result.coef + result.intercept) * (2 * y - 1) <= 0).sum())


@pytest.mark.parametrize("solver", ["vertices", "cuts"])
@given(st.integers(0, 2**32 - 1), st.integers(4, 10), st.integers(1, 3), st.booleans())
def test_mnm_matches_exhaustive_search_in_any_units(solver, seed, samples, genes, ties):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(samples, genes)) * 1.0 if ties else rng.normal(size=(samples, genes))
    y = rng.permutation(np.arange(samples) % 2)
    rescaled = (X + rng.integers(300, size=genes)) * 10.0 ** rng.integers(-6, 7, genes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vertices, "MOST_WORK", 0 if solver == "cuts" else vertices.MOST_WORK)
        result = minimum_misclassifications(rescaled, y)
    assert result.proven and result.mnm == exhaustive_mnm(X, y) == recount(result, rescaled, y)


def test_the_two_exact_solvers_agree_on_larger_problems(rng, monkeypatch):
    y = np.arange(40) % 2
    X = np.round(rng.normal(size=(40, 3)) + 0.8 * y[:, None], 1)
    swept = minimum_misclassifications(X, y)
    monkeypatch.setattr(vertices, "MOST_WORK", 0)
    cut = minimum_misclassifications(X, y, time_limit=120)
    assert swept.proven and cut.proven and swept.mnm == cut.mnm > 2


def test_a_tiny_margin_and_a_huge_outlier_still_separate():
    result = minimum_misclassifications(np.array([[0], [1], [1.00001], [2], [1e9]]), [0, 0, 1, 1, 1])
    assert (result.mnm, result.proven, result.separable) == (0, True, True)


def test_a_time_limit_gives_bounds_and_never_a_false_no(rng):
    X, y = rng.normal(size=(200, 12)), np.arange(200) % 2
    result = minimum_misclassifications(X, y, time_limit=0.5)
    assert not result.proven and result.lower_bound < result.mnm == recount(result, X, y)
    undecided = minimum_misclassifications(X[:10], y[:10], time_limit=0)
    assert undecided.separable is None and not undecided.proven


def test_the_banknotes_known_answers(shared):
    notes = pd.read_csv(shared / "cohorts" / "banknote.csv")
    X, y = notes.iloc[:, 1:].to_numpy(), notes["Status"]
    alone = [minimum_misclassifications(X[:, [gene]], y) for gene in range(6)]
    assert [each.mnm for each in alone] == [76, 48, 43, 16, 47, 2] and all(each.proven for each in alone)
    subsets = [list(each) for size in range(1, 7) for each in itertools.combinations(range(6), size)]
    separating = [each for each in subsets if matryoshka(X[:, each], y, time_limit=0).sets]
    assert len(separating) == 16 and all({3, 5} <= set(each) for each in separating)
    assert [list(each) for each in matryoshka(X, y, minimal=True, time_limit=0).sets] == [[3, 5]]


def test_a_constructed_cohort_with_the_structure_of_table_1(rng):
    """Constructed, not Shinmura's cars: X1 and X3 separate, and four pairs of cases are alike in the rest."""
    y = (np.arange(44) < 15).astype(int)
    X = rng.random((44, 6)) + 2 * y[:, None]
    X[np.ix_(range(4), [1, 3, 4, 5])] = X[np.ix_(range(40, 44), [1, 3, 4, 5])]
    result = matryoshka(X, y)
    assert [list(each) for each in result.sets] == [[0], [2]] and list(result.remainder) == [1, 3, 4, 5]
    table_1 = [
        [1, 1, 0, 6],
        [1, 2, 0, 1],
        [1, 3, 0, 1],
        [2, 1, 0, 5],
        [2, 2, 0, 1],
        [2, 3, 0, 1],
        [3, 1, 4, 4],
    ]
    assert result.trace[["SM", "IT", "MNM", "SUM"]].to_numpy().tolist() == table_1 and result.trace["proven"].all()


@pytest.mark.parametrize("minimal", [False, True])
def test_sets_are_disjoint_separate_and_exhaust_the_cohort(minimal, device, rng):
    y = np.arange(24) % 2
    X = rng.normal(size=(24, 90)) * rng.lognormal(0, 3, 90)
    X[:, 0], X[:, 1] = 5, X[:, 2]
    result = matryoshka(X, y, minimal=minimal, device=device)
    assert sorted(np.concatenate([*result.sets, result.remainder])) == list(range(90)) and len(result.sets) > 6
    assert not separable(X[:, result.remainder], y) and result.mnm > 0
    for plane in result.hyperplanes:
        assert ((X[:, plane.genes] @ plane.coef + plane.intercept) * (2 * y - 1) > 0).all()
        assert not minimal or not any(separable(X[:, np.setdiff1d(plane.genes, gene)], y) for gene in plane.genes)


def test_a_cohort_that_does_not_separate_gives_its_mnm():
    result = matryoshka([[0, 0], [1, 1], [0, 1], [1, 0]], ["a", "a", "b", "b"])
    assert result.sets == [] and result.mnm == 1 and list(result.trace["MNM"]) == [1]


def test_genes_that_separate_by_a_hair_are_not_said_to_misclassify():
    result = matryoshka([[-1.0], [0], [5e-9], [1]], [0, 0, 1, 1])
    assert result.sets == [] and "by a margin too small" in findings._remainder(result)


def test_a_cohort_may_be_used_up():
    result = matryoshka([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert len(result.sets) == 1 and len(result.remainder) == 0 and result.mnm == 2


def test_adding_genes_as_needed_reaches_the_optimum_of_the_full_program(rng):
    table, signs = rng.normal(size=(400, 20)), np.resize([1.0, -1.0], 20)
    separator, left = WideSeparator(torch.tensor(table), signs), np.arange(400)
    for _ in range(3):
        rows = np.vstack([table[left], -table[left], np.ones(20), -np.ones(20)]).T * signs[:, None]
        full = linprog([1] * (2 * len(left)) + [0, 0], A_ub=-rows, b_ub=-np.ones(20))
        plane = separator.solve()
        assert np.abs(plane.coef).sum() == pytest.approx(full.fun, rel=1e-5)
        separator.remove(plane.genes)
        left = np.setdiff1d(left, plane.genes)


def test_the_other_discriminants_match_scikit_learn(rng):
    signs = np.where(np.arange(50) < 20, 1.0, -1.0)
    X = rng.normal(size=(50, 4)) + 1.2 * signs[:, None]
    svm, expected = (
        discriminants.hard_margin_svm(X.T, signs),
        SVC(kernel="linear", C=1e8, tol=1e-9).fit(X, signs),
    )
    np.testing.assert_allclose(svm.scores(X.T), expected.decision_function(X), atol=1e-4)
    assert discriminants.ratio_sv(svm.scores(X.T), signs) == pytest.approx(200 / np.ptp(svm.scores(X.T)))
    fisher, expected = discriminants.fisher_ldf(X.T, signs), LinearDiscriminantAnalysis().fit(X, signs)
    assert np.corrcoef(fisher.scores(X.T), expected.decision_function(X))[0, 1] == pytest.approx(1)
    assert (discriminants.revised_lp_oldf(X.T, signs).scores(X.T) * signs > 1 - 1e-6).all()


def test_mistakes_are_named():
    with pytest.raises(InputError, match="two classes"):
        matryoshka(np.eye(3), [0, 1, 2])
    with pytest.raises(InputError, match="finite"):
        minimum_misclassifications([[0], [np.nan]], [0, 1])


@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(1, 40), st.booleans())
def test_the_tableau_finds_the_cheapest_mix_or_that_there_is_none(seed, samples, count, ties):
    """From nothing, and then from its own vertex with more columns and other costs. HiGHS is not let in."""
    rng, start = np.random.default_rng(seed), None
    columns = rng.integers(-2, 4, (2 * count, samples)) * 1.0 if ties else rng.normal(0.2, 1, (2 * count, samples))
    for some in (columns[:count], columns):
        costs = rng.integers(1, 4, len(some)) * 1.0
        expected = linprog(costs, A_ub=-some.T, b_ub=-np.ones(samples))
        with patch.object(margins, "_by_highs", None):
            found, start = margins.cheapest_mix(some, costs, start, np.inf)
        assert (found.amounts is None) == (expected.status == 2)
        assert found.amounts is None or costs @ found.amounts == pytest.approx(expected.fun)


def test_highs_takes_over_from_a_tableau_that_stops_short(planted, monkeypatch):
    expected = [list(each) for each in matryoshka(*planted, max_sets=4).sets]
    monkeypatch.setattr(margins, "PIVOTS_A_VARIABLE", 0.01)
    monkeypatch.setattr(margins, "_by_highs", by_highs := Mock(wraps=margins._by_highs))
    assert [list(each) for each in matryoshka(*planted, max_sets=4).sets] == expected and by_highs.call_count > 4
