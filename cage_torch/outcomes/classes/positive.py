"""Which of two classes is the event, and so the positive class unless the user says otherwise."""

import re
from itertools import pairwise

import pandas as pd

from cage_torch.cohort.annotations import as_numbers
from cage_torch.cohort.vocabulary import key, shape

# Both are matched against whole words.
_ABSENCE = re.compile(
    r"normals?|normo\w+|eu(thyroid|glyc\w+)|ngt|controls?|c(o?n)?t(rl?|l)s?|cont?|nc|cn|healthy|hc|hd|hv"
    r"|benign|adjacent|adj|nat|para(cancer|tumou?r)\w*|alive|living"
    r"|surviv(ors?|ed)|censored|remission|ned|\w*free|wt|wild(type)?|good|favou?rable|untreated|naive|sham|mock"
    r"|vehicle|dmso|placebo|baseline|reference|absent|never|false|low|mss"
)
_EVENT = re.compile(
    r"yes|true|pos(itive)?|present|cases?|patients?|events?|dead|death|died|deceased|dod|diseased?|tumou?rs?|cancer"
    r"|(?!stroma)\w+omas?|malignant|metasta\w+|relaps\w+|recur\w+|progress\w+|respon(ders?|se|sive)|pcr|mut(ant|ated|ation)?"
    r"|infected|affected|involved|inflamed|lesional|exposed|treated|severe|obese|poor|high|r"
)
_NEGATION = re.compile(r"n|no|not|none|neg(ative)?|without|nr")
_PERSON_OR_TISSUE = re.compile(r"(subject|individual|volunteer|donor|patient|tissue|sample|group)s?")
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
    """From −3, for a word such as `normal`, to 1, for one such as `dead` or `non-survivor`."""
    words = _words(name)
    if _is_stage_zero(other, name):
        return 1
    negated = name.endswith(("-", "−", "(-)")) or any(_is_negation(word, other) for word in words)
    negated = negated or _non_negates(words, other)
    if negated and _ABSENCE.fullmatch(key(other)) and key(other) in key(name):
        return 1
    if any(_ABSENCE.fullmatch(word) for word in words):
        return -3
    if negated or _is_stage_zero(name, other):
        return -2
    if words[:1] == ["non"] and all(map(_PERSON_OR_TISSUE.fullmatch, words[2:])):  # as `non-IBD` is, beside `UC`
        return -1
    return int(name.endswith("+") or any(_EVENT.fullmatch(word) for word in words))


def _words(name: str) -> list[str]:
    """`DiseaseFree` has two words, and `pCR` has one."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z])(?=[A-Z][a-z])", " ", name).casefold())


def _non_negates(words: list[str], other: str) -> bool:
    """`Non-` negates an event, or what the other class names. Otherwise it is part of a name, as in non-Hodgkin."""
    following = [after for word, after in pairwise(words) if word == "non"]
    return any(_EVENT.fullmatch(word) or word in _words(other) or word == key(other) for word in following)


def _is_stage_zero(name: str, other: str) -> bool:
    """As `N0` is, beside `N1`."""
    return shape(name) == shape(other) == name


def _is_negation(word: str, other: str) -> bool:
    """Whether a word negates, by itself or as `nonresponder` and `uninfected` do."""
    if _NEGATION.fullmatch(word) or word in [prefix + key(other) for prefix in ("no", "not", "non", "un", "n")]:
        return True
    return any(word.startswith(prefix) and _EVENT.fullmatch(word[len(prefix) :]) for prefix in ("non", "un"))
