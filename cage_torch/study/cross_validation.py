"""Running every contender over a plan's splits, and the main one over its permutations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from cage_torch.console import Console
from cage_torch.errors import InputError
from cage_torch.learners.learner import Contender, Entry, Role
from cage_torch.study.evaluator import Evaluator, Scored
from cage_torch.study.genes import GeneTally
from cage_torch.study.held_out import HeldOut
from cage_torch.study.plan import Plan
from cage_torch.study.splits import Split, splits_of

INTERNAL = Entry("internal_cv", "Within the training cohort", Role.INTERNAL)


class CrossValidated(NamedTuple):
    entries: list[Entry]
    held_out: list[HeldOut | None]  # for each entry
    tables: dict[str, pd.DataFrame]


def cross_validate(
    evaluator: Evaluator,
    contenders: Sequence[Contender],
    plan: Plan,
    internal: Plan | None,
    console: Console,
    *,
    with_whole: bool,
) -> CrossValidated:
    """This shard's share of `plan`. Beside a validation cohort, the main model also runs the plan `internal`."""
    dataset, seed, main = evaluator.dataset, evaluator.seed, contenders[0]
    repeats = range(plan.repeats)[plan.shard :: plan.shards]
    permutations = range(1, (plan.permutations or 0) + 1)[plan.shard :: plan.shards]
    splits = [split for repeat in repeats for split in splits_of(dataset, plan, seed, repeat)]
    jobs = {contender: splits for contender in contenders if splits}
    if internal is not None and splits:
        with suppress(InputError):  # Too few groups to be split may still be enough to train on.
            by_repeat = [splits_of(dataset, internal, seed, repeat) for repeat in range(internal.repeats)]
            jobs[replace(main, entry=INTERNAL, variant=None)] = [split for each in by_repeat for split in each]

    counted = {contender for contender in jobs if contender.entry.role != Role.BASELINE}
    splits_a_repeat = len(splits_of(dataset, plan, seed, 0))
    total = sum(len(jobs[contender]) for contender in counted) + len(permutations) * splits_a_repeat
    tally, scored = GeneTally(dataset), {}
    null: list[tuple[int, float]] = []
    with _counting(console, total) as advance:
        for contender, its_splits in jobs.items():
            try:
                scored[contender] = evaluator.score(
                    contender,
                    its_splits,
                    advance=advance if contender in counted else None,
                    tally=tally if contender is main else None,
                    with_whole=with_whole and contender is main,
                )
            except InputError:
                if contender.entry != INTERNAL:
                    raise
        at_once = max(1, evaluator.fitter.sets_at_once(main) // splits_a_repeat)
        for start in range(0, len(permutations), at_once):
            shuffled: list[Split] = []
            for number in permutations[start : start + at_once]:
                shuffled += splits_of(dataset, plan, seed, 0, number)
            null += evaluator.score_permuted(main, shuffled, advance)

    found = CrossValidated([], [], {"genes": tally.table(), **_tables(scored)})
    for contender in scored or contenders:
        found.entries.append(contender.entry)
        found.held_out.append(scored[contender].held_out if scored else None)
        if contender.variant is not None:
            found.entries.append(contender.variant)
            found.held_out.append(None)
    if null:
        by_split = pd.DataFrame(null, columns=["permutation", dataset.outcome.ranking])
        found.tables["permutations"] = by_split.groupby("permutation", as_index=False).mean()
    return found


@contextmanager
def _counting(console: Console, total: int) -> Iterator[Callable[[int], None]]:
    done = 0
    with console.progress("Fitting splits") as progress:

        def advance(count: int) -> None:
            nonlocal done
            done = min(total, done + count)
            progress(done, total)

        yield advance


def _tables(scored: Mapping[Contender, Scored]) -> dict[str, pd.DataFrame]:
    if not scored:
        return {}
    settings = {name: "Int64" for contender in scored for name in contender.entry.setting}
    predictions = pd.concat([each.predictions for each in scored.values()], ignore_index=True)
    metrics = _table_of([row for each in scored.values() for row in each.metrics])
    return {"metrics": metrics, "predictions": predictions.astype(settings)}


def _table_of(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Counts stay whole numbers, though some rows lack them."""
    table = pd.DataFrame(rows)
    counts = {name for row in rows for name, value in row.items() if type(value) is int}
    counts -= {name for row in rows for name, value in row.items() if isinstance(value, float)}
    return table.astype({name: "Int64" for name in counts if table[name].dtype.kind == "f"})
