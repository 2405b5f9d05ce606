"""Which annotations identify patients, by their names and their values."""

import re
from unicodedata import normalize

import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.annotations import as_categories


def _any_of(words: str) -> str:
    return "(?:" + "|".join(words.split()) + ")"


# These identify patients even when they stand alone.
_PERSON = _any_of(
    "patient subject subj individual indiv donor participant volunteer proband biosample "
    "paciente paziente patiente patienten pacjent pacjenta pacient patientin probanden sujet sujeto soggetto "
    "individu individuo individuum donneur donante donatore doador spender participante partecipante teilnehmer "
    "deelnemer potilas hasta пациент пациента 患者 病人 受试者 被験者 환자"
)
# Alone, these as often hold a class: case or control, the strain of a mouse, one of two cell lines.
_PERSON_OR_CLASS = _any_of(
    "case person pt pat ind animal mouse rat pig dog monkey macaque cow sheep horse cellline "
    "infant child recipient souris maus raton tier caso fall"
)
_IDENTIFIER = _any_of(
    "id ids identifier identification ident uid uuid guid no nr num number code barcode name key accession index "
    "alias ref tag numero nummer codigo codice kod nom nombre identifiant identificador kennung номер 编号 番号 번호"
)
_FILLER = _any_of("unique study submitter anonymous anonymised anonymized deidentified source de del du do di of the")
_RECORD_NUMBER = _any_of(
    r"u?subjid mrn pid ptid eid medicalrecord(?:number|no)? (?:nhs|hospital)(?:number|no) depmapid"
)
_ONE = f"(?:{_PERSON}|{_PERSON_OR_CLASS})"
_WHO = f"{_ONE}s?"
_SURE = re.compile(
    f"{_FILLER}*(?:{_PERSON}s?|{_RECORD_NUMBER}){_IDENTIFIER}*"
    f"|{_FILLER}*{_WHO}{_FILLER}*{_IDENTIFIER}+"
    f"|{_IDENTIFIER}+{_FILLER}*{_ONE}"
    f"|.*{_PERSON}{_FILLER}*{_IDENTIFIER}+"
)
_DOUBTFUL = re.compile(_WHO)
_MENTION = re.compile(f"{_PERSON}|^{_WHO}|{_WHO}{_FILLER}*{_IDENTIFIER}|^{_RECORD_NUMBER}")
# What ArrayExpress, GEO, the GDC and joins in R or pandas put around a column's own name.
_WRAPPING = re.compile(
    r"^(?:sample[\W_]*)?(?:characteristics?|comment|factor[\W_]*value)(?:[\W_]*ch\d)?"
    r"|[\W_]ch\d$|\.\d+$|[._][xy]$|\(.*\)$"
)
_CATEGORY = re.compile(
    _any_of(
        "cases? controls? ctrl patients? donors? healthy normal tumou?r cancer diseased? affected unaffected "
        "yes no true false male female treated untreated wt ko wildtype mutant human mouse"
    )
)
_STAGE = re.compile(r"[ypc]*t(?:[0-4][a-d]?|is|a|x)|[0-4][a-d]?")
_NOBODY = frozenset({"", "none", "notapplicable", "notcollected", "notprovided", "unspecified", "nd", "pool", "pooled"})
FEWEST_UNDER_A_DOUBTFUL_NAME = 6


def patient_columns(annotations: pd.DataFrame) -> list[str]:
    """The columns whose names say that they identify patients, unless their values are plainly categories."""
    found = []
    for name, column in annotations.items():
        key = _plain(_WRAPPING.sub("", str(name).strip().casefold())) or _plain(name)
        if _SURE.fullmatch(key):
            identifies = not _are_categories(_distinct(column))
        else:
            identifies = bool(_DOUBTFUL.fullmatch(key)) and _look_like_ids(_distinct(column))
        if identifies:
            found.append(str(name))
    return found


def may_name_patients(key: str) -> bool:
    """Whether a column that identifies the samples may identify their patients too, and so must be kept.

    `key` is its name in lower-case letters and digits.
    """
    key = _plain(key)
    unwrapped = _WRAPPING.sub("", key)
    return bool(_MENTION.search(unwrapped) or _SURE.fullmatch(unwrapped))


def patient_keys(column: pd.Series) -> pd.Series:
    """A patient column's cells, with None where one names nobody."""
    cells = as_categories(column)
    nobody = [cell for cell in cells.dropna().unique() if vocabulary.key(cell) in _NOBODY]
    return cells.mask(cells.isin(nobody))


def _plain(name: object) -> str:
    """In lower-case letters and digits, without accents."""
    return normalize("NFC", vocabulary.key(normalize("NFKD", str(name))))


def _distinct(column: pd.Series) -> list[str]:
    return [cell.casefold() for cell in patient_keys(column).dropna().unique()]


def _are_categories(values: list[str]) -> bool:
    words = [value for value in values if not re.search(r"\d", value)]
    if set(values) <= {"0", "1"} and "0" in values:
        return True
    if len(words) < len(values) or len(words) >= FEWEST_UNDER_A_DOUBTFUL_NAME:
        return False
    familiar = any(_CATEGORY.fullmatch(part) for word in words for part in re.split(r"[\W_]+", word))
    return familiar or (len(words) <= 2 and all(len(word) > 1 for word in words))


def _look_like_ids(values: list[str]) -> bool:
    """Not a few classes, nor a tumour's stage (pT), nor a measurement (prothrombin time)."""
    stages = any(value[-1].isalpha() or value[0] in "yp" for value in values) and all(map(_STAGE.fullmatch, values))
    measured = any(re.fullmatch(r"-?\d+\.\d+", value) for value in values)
    return len(values) >= FEWEST_UNDER_A_DOUBTFUL_NAME and not stages and not measured
