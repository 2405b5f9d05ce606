"""From a sample annotation to classes."""

import re
from collections.abc import Sequence

import pandas as pd

from cage_torch.cohort.annotations import as_categories, as_numbers
from cage_torch.errors import InputError, folded, pick, some

REST = "rest"
MOST_CLASSES = 50
_LABEL_NAMES = (
    "label",
    "labels",
    "class",
    "status",
    "group",
    "condition",
    "diagnosis",
    "phenotype",
    "outcome",
)
_NEGATIVE = re.compile(
    r"n|-|wt|good|false|(.*[\W_])?(non?|not|neg(ative)?|normal|controls?|ctrl|healthy|benign|untreated)([\W_].*)?", re.I
)


def guess_label(annotations: pd.DataFrame) -> str:
    """The one column that could hold classes or, of several, the one that is named so."""
    if annotations.shape[1] == 0:
        raise InputError("The cohort has no labels. Give a sample sheet in data.samples, and its column in data.label.")
    most = min(MOST_CLASSES, len(annotations) // 2)
    possible = [str(name) for name, column in annotations.items() if 2 <= as_categories(column).nunique() <= most]
    named = [name for name in possible if folded(name) in _LABEL_NAMES]
    for choice in (possible, named, list(annotations.columns)):
        if len(choice) == 1:
            return choice[0]
    raise InputError(
        f"Say which column holds the classes, with data.label. Choose from: {some(possible or annotations, 40)}."
    )


def read_labels(column: pd.Series, pattern: str | None = None) -> pd.Series:
    """Each sample's class, or None. `pattern` picks the class out of longer text, such as a title."""
    labels = as_categories(column)
    if pattern is None:
        return labels
    try:
        expression = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"data.label_pattern is not a regular expression: {error}.") from None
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
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"'{labels.name}' has {len(classes):,} distinct values ({some(classes, 3)}), past the limit of "
            f"{MOST_CLASSES} classes. Choose another data.label, or pick the class out with data.label_pattern."
        )
    if len(classes) > 2:
        return labels, classes
    numbers, words = as_numbers(pd.Series(classes))
    if not len(words):
        return labels, [classes[place] for place in numbers.argsort()]
    return labels, sorted(classes, key=lambda name: bool(_NEGATIVE.fullmatch(name)))[::-1]
