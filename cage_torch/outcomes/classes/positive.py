"""Which of two classes is the event, and so the positive class unless the user says otherwise."""

import re

import pandas as pd

from cage_torch.cohort.annotations import as_numbers
from cage_torch.cohort.vocabulary import key, shape

# Both are matched against whole words.
_ABSENCE = re.compile(
    r"normals?|controls?|ctrl|ctl|healthy|hc|hd|hv|benign|adjacent|adj|nat|para(cancer|tumou?r)\w*|alive|living"
    r"|surviv(ors?|ed)|censored|remission|ned|\w*free|wt|wild(type)?|good|favou?rable|untreated|naive|sham|mock"
    r"|vehicle|dmso|placebo|baseline|reference|absent|never|false|low|mss"
)
_EVENT = re.compile(
    r"yes|true|pos(itive)?|present|cases?|patients?|events?|dead|death|died|deceased|dod|diseased?|tumou?rs?|cancer"
    r"|\w+omas?|malignant|metasta\w+|relaps\w+|recur\w+|progress\w+|respon(ders?|se|sive)|pcr|mut(ant|ated|ation)?"
    r"|infected|affected|treated|poor|high|r"
)
_NEGATION = re.compile(r"n|no|non|not|none|neg(ative)?|without|nr")
# cBioPortal writes `0:LIVING` and `1:DECEASED`.
_CODE = re.compile(r"^(\d+) ?[:=].*")


def event_last(first: str, second: str) -> list[str]:
    """Order two classes so that the event is last. Where nothing tells, the first in sorted order is the event."""
    classes = sorted([first, second])
    codes = as_numbers(pd.Series([_CODE.sub(r"\1", name) for name in classes]))[0]
    if codes.nunique() == 2:
        return classes if codes[0] < codes[1] else classes[::-1]
    return classes if _eventfulness(*classes) < _eventfulness(*classes[::-1]) else classes[::-1]


def _eventfulness(name: str, other: str) -> int:
    """From −2, for a word such as `normal`, to 1, for one such as `dead` or `non-survivor`."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if _is_stage_zero(other, name):
        return 1
    negated = name.endswith(("-", "−", "(-)")) or any(_is_negation(word, other) for word in words)
    if negated and _ABSENCE.fullmatch(key(other)) and key(other) in key(name):
        return 1
    if any(_ABSENCE.fullmatch(word) for word in words):
        return -2
    if negated or _is_stage_zero(name, other):
        return -1
    return int(name.endswith("+") or any(_EVENT.fullmatch(word) for word in words))


def _is_stage_zero(name: str, other: str) -> bool:
    """As `N0` is, beside `N1`."""
    return shape(name) == shape(other) == name


def _is_negation(word: str, other: str) -> bool:
    """Whether a word negates, by itself or as `nonresponder` and `uninfected` do."""
    if _NEGATION.fullmatch(word) or word in [prefix + key(other) for prefix in ("no", "not", "non", "un", "n")]:
        return True
    return any(word.startswith(prefix) and _EVENT.fullmatch(word[len(prefix) :]) for prefix in ("non", "un"))
