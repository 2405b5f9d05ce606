"""What sample IDs say about patients: barcodes, and stems such as the P01 of P01_rep1 and P01_rep2."""

import re
from collections import Counter
from collections.abc import Sequence

from cage_torch.cohort.identifiers import TCGA_BARCODE, bare_name

Keys = list[str | None]

_END = "(?![a-z0-9])"
_BARCODES = (
    TCGA_BARCODE,
    re.compile(rf"TARGET[-._]\d\d[-._]([a-z0-9]{{6}}){_END}", re.IGNORECASE),
    re.compile(rf"GTEX[-._]([a-z0-9]{{4,6}})[-._]\d{{4}}{_END}", re.IGNORECASE),
    re.compile(rf"(C3[LN])[-._](\d{{5}}){_END}", re.IGNORECASE),  # CPTAC
    re.compile(rf"MMRF[-._](\d{{4}}){_END}", re.IGNORECASE),
    re.compile(rf"P[-._](\d{{7}})[-._]T\d\d{_END}", re.IGNORECASE),  # MSK-IMPACT
)
_ACCESSION = re.compile(r"(GSM|[SED]R[RXS]|SAM[NED][AG]?)\d{4,}", re.IGNORECASE)

# The patterns below read IDs as `bare_name` gives them: in lower case, with dots for punctuation.
_START = r"(?:\.|(?<=\d))"
_LANE = re.compile(
    r"(?:\.s\d+)?\.(?:l00\d|lane\.?\d+|tech(?:nical)?\.?(?:rep(?:licate)?)?\.?\d+)(?:\.r[12])?(?:\.001)?$"
)
_STATE = (
    r"(?:pre|post|on)(?:\.?(?:treatment|treat|tx|op))?|before|after|baseline|bl|followup|fu|diagnosis|dx|relapse"
    r"|recurrence|recurrent|primary|metastasis|met|tumou?r|normal|adjacent|adj|t|n|left|right|lesional|nonlesional"
)
_COUNTED = r"rep(?:licate)?|repeat|r|run|dup|aliquot|biopsy|bx|region|visit|v|timepoint|tp|t|n|day|d|week|wk|w|month"
_TIME = r"\d+\.?(?:h|hrs?|d|days?|w|wks?|weeks?|min|months?)"
_TAG = re.compile(rf"{_START}(?:{_STATE}|(?:{_COUNTED})\.?\d{{1,3}}|rep\.?[a-z]?|dup|repeat|rerun|copy)$|\.{_TIME}$")
_COUNTER = re.compile(rf"{_START}[a-h]$|(?<=\d)\.0?\d$")
_PERSON_NUMBER = r"(?:patient|pat|pt|subject|subj|donor|participant|individual|indiv|volunteer)\.?\d+"
# A number after one of these, or before a unit, belongs to a condition or a container, and not to a patient.
_CONDITION_NUMBER = re.compile(
    r"(?<![a-z])(?:plate|batch|chip|slide|array|run|lane|pool|site|cent(?:er|re)|cohort|study|exp(?:eriment)?|set"
    r"|group|grp|class|cluster|(?:sub)?type|cond(?:ition)?|treat(?:ment)?|drug|dose|stage|grade|arm|day|week|time|tp"
    rf"|gse|sh|si|sg)\.?\d+|(?<![a-z\d])(?:{_TIME}|\d+\.?[numµμ][mg]|\d+\.?gy)(?![a-z])"
)
FEWEST_IN_A_SERIES, FEWEST_WITHOUT_A_SERIES = 4, 10
MOST_UNDER_A_STEM = 16
MOST_UNDER_A_COUNTER = 4


def barcode_patients(ids: Sequence[str]) -> Keys:
    """The patient in each barcode of TCGA, TARGET, GTEx and the like."""

    def patient(name: str) -> str | None:
        for project, barcode in enumerate(_BARCODES):
            if found := barcode.match(name.strip()):
                return f"{project}:{'-'.join(found.groups()).upper()}"
        return None

    return [patient(name) for name in ids]


def is_accession(name: str) -> bool:
    """Whether an archive gave out this ID, so that no other sample anywhere has it."""
    return bool(_ACCESSION.match(name))


def sure_stems(ids: Sequence[str]) -> Keys:
    """The stem of each ID, where the names alone show that it is a patient's.

    Lanes of one library always are, and so is `patient7`. Otherwise a stem needs a number of its own, since
    `tumour_rep1` and `tumour_rep2` are two patients, and there must be too many stems to be the classes.
    """
    libraries = [_LANE.sub("", bare_name(name)) for name in ids]
    wells = _wells(libraries)
    stems = {library: library for library in libraries}
    for shorten, most in ((_without_tags, None), (_without_counter, MOST_UNDER_A_COUNTER), (_p_number, None)):
        proposed = {stem: stem if stem in wells else shorten(stem) for stem in stems.values()}
        accepted = _unless_they_collapse(proposed, most)
        stems = {library: accepted[stem] for library, stem in stems.items()}
    return [_leading(_PERSON_NUMBER, library) or stems[library] for library in libraries]


def doubtful_stems(ids: Sequence[str]) -> list[Keys]:
    """Ways to read the IDs as patients, which only the expression can confirm.

    They are: up to the first number (`7_liver`, `7_blood`), without the last part (`A_7_1`, `A_7_2`), and without
    the first word (`T7`, `N7`).
    """
    names = [bare_name(name) for name in ids]
    readings = []
    for pattern in (r"(\D*\d+).*", r"(.*\d.*)\.[^.]+", r"[^\W\d]+\.?(.*\d.*)"):
        found = [re.fullmatch(pattern, name) for name in names]
        readings.append([match[1] if match and _is_numbered(match[1]) else None for match in found])
    return readings


def _wells(names: list[str]) -> set[str]:
    """The names that end in a well of a plate. Beside an `A01`, `D01` is not a day."""
    rows = {name: found[1] for name in names if (found := re.search(r"\.([a-p])\d\d?$", name))}
    return set(rows) if "a" in rows.values() else set()


def _leading(person: str, name: str) -> str | None:
    """The `patient7` of `patient7_liver` or `tumour_patient7`, but not of `patient7_001`, which is a longer number.

    Only a state may stand in front, since `control_patient7` and `case_patient7` are two people.
    """
    found = re.match(rf"(?:(?:{_STATE})\.)?({person})(?!\d|\.\d\d+(?![a-z\d]))", name)
    return found[1] if found else None


def _p_number(name: str) -> str:
    return _leading(r"p\d+", name) or name


def _is_numbered(stem: str) -> bool:
    return bool(re.search(r"\d", _CONDITION_NUMBER.sub("", stem)))


def _without_tags(name: str) -> str:
    stem = name
    while (tag := _TAG.search(stem)) and tag.start() > 0:
        stem = stem[: tag.start()]
    # Replicates of a condition are counted, whereas only a patient has a before and an after.
    only_states = re.fullmatch(rf"(?:\.(?:{_STATE}))+", name[len(stem) :])
    return stem if _is_numbered(stem) or only_states else name


def _without_counter(name: str) -> str:
    """`P01` for `P01-a` or `P01.1`. Numbers alone, such as `3-1`, may be a site and its patient."""
    stem = _COUNTER.sub("", name)
    numbers_alone = name[-1:].isdigit() and not re.search(r"[^\W\d]", stem)
    return stem if _is_numbered(stem) and not numbers_alone else name


def _unless_they_collapse(stems: dict[str, str], most: int | None) -> dict[str, str]:
    """Each name's stem, or the name itself where stems are so few or so large that they look like classes.

    Patients come in a series, such as K1, K2, K3 and K4, or else in numbers. MCF7, IL6 and P53 do neither.
    """
    sizes = Counter(stems.values())
    series = {stem: re.sub(r"\d+", "#", stem) for stem in sizes}
    lengths = Counter(series.values())
    repeated = sum(size > 1 for size in sizes.values())

    def is_patient(stem: str) -> bool:
        peers = max(lengths[series[stem]], repeated if repeated >= FEWEST_WITHOUT_A_SERIES else 0)
        return peers >= FEWEST_IN_A_SERIES and sizes[stem] <= (most or min(peers, MOST_UNDER_A_STEM))

    return {name: stem if is_patient(stem) else name for name, stem in stems.items()}
