"""From a sample annotation to classes."""

import re
from collections.abc import Sequence

import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import as_categories, every_value, has_several, require_one_value
from cage_torch.errors import InputError, pick, some
from cage_torch.naming import option
from cage_torch.outcomes.classes.positive import event_last
from cage_torch.outcomes.columns import is_measurement

REST = "rest"
MOST_CLASSES = 50


def guess_label(annotations: pd.DataFrame) -> str:
    """The one column that could hold classes or, of several, the one that is named so."""
    if annotations.shape[1] == 0:
        raise InputError(
            f"The cohort has no labels. Give a sample sheet in {option('data.samples')}, and its column in "
            f"{option('data.label')}."
        )
    most = min(MOST_CLASSES, len(annotations) // 2)
    possible = [str(name) for name, column in annotations.items() if _could_hold_classes(column, most)]
    named = [name for name in possible if vocabulary.key(name) in vocabulary.LABEL]
    for choice in (possible, named, list(annotations.columns)):
        if len(choice) == 1:
            return choice[0]
    raise InputError(
        f"Say which column holds the classes, with {option('data.label')}. Choose from: "
        f"{some(possible or annotations, 40)}."
    )


def _could_hold_classes(column: pd.Series, most: int) -> bool:
    """A column that differs between the rows of most samples describes runs or files, unless it is named so."""
    if has_several(column).mean() > 0.5 and vocabulary.key(column.name) not in vocabulary.LABEL:
        return False
    return 2 <= as_categories(every_value(column)).nunique() <= most


def read_labels(column: pd.Series, pattern: str | None = None) -> pd.Series:
    """Each sample's class, or None. `pattern` picks the class out of longer text, such as a title."""
    require_one_value(column)
    labels = as_categories(column)
    if pattern is None:
        return labels
    try:
        expression = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"{option('data.label_pattern')} is not a regular expression: {error}.") from None
    found = labels.map(expression.search, na_action="ignore").dropna()
    return as_categories(found.map(lambda match: match[match.lastindex or 0]).reindex(labels.index))


def choose_classes(labels: pd.Series, wanted: Sequence[object], positive: object | None) -> tuple[pd.Series, list[str]]:
    """The labels of the samples that take part, and the classes in order; of two, the positive is last."""
    present = sorted(labels.dropna().unique())
    what = f"class in '{labels.name}' named"
    classes = sorted({pick(name, present, what) for name in wanted}) or present
    labels = labels.where(labels.isin(classes))
    if len(classes) < 2:
        raise InputError(f"'{labels.name}' needs at least two classes, but has only: {some(classes) or '(none)'}.")
    if positive is not None:
        chosen = pick(positive, classes, what)
        if len(classes) > 2:
            other = REST if chosen != REST else "other"
            return labels.where(labels.isna() | (labels == chosen), other), [other, chosen]
        return labels, sorted(classes, key=lambda name: name == chosen)
    if not wanted and is_measurement(labels):
        raise InputError(
            f"'{labels.name}' looks like a measurement or an ordered score: it has {len(classes):,} distinct values, "
            f"such as {some(classes, 3)}. As classes they would lose their order, so use "
            f"{option('experiment', 'regression')}. If they do name classes, list them in {option('data.classes')}."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"'{labels.name}' has {len(classes):,} distinct values ({some(classes, 3)}), past the limit of "
            f"{MOST_CLASSES} classes. Choose another {option('data.label')}, or pick the class out with "
            f"{option('data.label_pattern')}."
        )
    return labels, classes if len(classes) > 2 else event_last(*classes)
