"""What a column's name says of it: that it describes processing, or that it is clinical and so no gene."""

import re

import numpy as np
import pandas as pd

from cage_torch.cohort.vocabulary import word_set

# Words that name a unit of processing wherever they stand, unless the column is a finding, as `CHIP_status` is.
_PROCESSING = word_set(
    "batch plate run lane chip flowcell slide sentrix beadchip scanner instrument sequencer machine platform operator "
    "technician laboratory facility tss institution institute center centre hospital clinic"
)
_FINDINGS = word_set("status mutation expression score level result count stay germinal death days")
# The others do so only if nothing in the name is foreign to the laboratory: a `scan date`, but not a `death date`.
_UNITS = word_set("lab lot lote kit pool charge site array protocol library date datum fecha timestamp")
_SOURCES = word_set("cohort study dataset series experiment")  # but a `study group` is a label
_STEPS = word_set(
    "scan scanned scanning hyb hybridized hybridization hybridisation processing processed process extraction "
    "extracted isolation lib prep preparation sequencing sequenced seq assay amplification labeling labelling "
    "submission acquisition collection sampling freeze frozen received receipt shipment microarray"
)
_WAYS = word_set("day month year week method round version type group wave session")  # of a step or a unit
_QUALIFIERS = word_set("rna recruitment recruiting enrolment enrollment clinical trial source sample")
_FILLERS = word_set("id ids no nr num number name code of the characteristics comment factor value ch x")
_OF_THE_LABORATORY = _PROCESSING | _UNITS | _SOURCES | _STEPS | _WAYS | _QUALIFIERS
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KNOWN = sorted(_OF_THE_LABORATORY | _FINDINGS | _FILLERS, key=lambda word: (-len(word), word))
_RUN_TOGETHER = re.compile("|".join(_KNOWN))


def _words(name: object) -> set[str]:
    """`ScanDate`, `scan.date:ch1` and `scandate` all have the words `scan` and `date`."""
    words = set()
    for word in map(str.casefold, _WORD.findall(re.sub(r"(?i)flow\W?_?cell", "flowcell", str(name)))):
        singular = word.removesuffix("es") if word == "batches" else word if word in _KNOWN else word.removesuffix("s")
        parts = _RUN_TOGETHER.findall(singular)
        words |= set(parts) if "".join(parts) == singular else {"batch"} if "batch" in word else {word}
    return words - _FILLERS


def describes_processing(name: object) -> bool:
    words = _words(name)
    if "batch" in words:
        return True
    if words & _FINDINGS or name == "KIT" or words == {"sample", "site"}:  # That site is a part of the body.
        return False
    if words & _PROCESSING or words >= {"source", "site"}:
        return True
    if not words <= _OF_THE_LABORATORY:
        return False
    return bool(words & _UNITS or (words & _STEPS and words & _WAYS) or (words & _SOURCES and not words & _WAYS))


_ENDPOINT = r"(os|pfs|pfi|dfs|dfi|dss|rfs|efs|dmfs|mfs|css|ttp|ttr|bcr|drfs|idfs)"
_MEASURE = r"(time|status|event|events|months|mos|days|years|yrs|censor|censored|cens|ind|indicator|flag)"
_WITH_MEASURE = re.compile(rf"{_ENDPOINT}[\W_]*{_MEASURE}|({_MEASURE}|[te])[\W_]+{_ENDPOINT}", re.I)
_CLINICAL = word_set(
    "survival surv vital death dead died deceased alive relapse relapsed recurrence recurred progression metastasis "
    "remission responder response outcome event censor censored censoring followup follow futime fustat time days "
    "months years age stage grade gleason status label class diagnosis bmi purity sex gender batch plate"
)
_LONGEST_CLINICAL_NAME = 5  # in words; a longer one is a gene's description
_DESCRIBES_A_GENE = word_set(
    "protein factor receptor gene kinase domain antigen family like associated mhc hla subunit"
)
# Gene IDs are too many to be read word by word, so this first finds the few that are worth it.
_SUSPECT = "|".join([*_CLINICAL, rf"(?:^|[\W_]){_ENDPOINT.replace('(', '(?:')}"])
MOST_CLINICAL_SHARE = 0.5


def clinical_features(genes: pd.Index, values: np.ndarray) -> np.ndarray:
    """The positions of what a matrix lists among its genes, but is clinical: `OS.time`, say, or `days_to_death`."""
    suspects = np.flatnonzero(genes.astype("string[pyarrow]").str.contains(_SUSPECT, case=False))
    found = [place for place in suspects if _is_clinical(str(genes[place]), values[:, place])]
    return np.array(found if len(found) <= MOST_CLINICAL_SHARE * len(genes) else [], np.int64)


def _is_clinical(name: str, values: np.ndarray) -> bool:
    if _WITH_MEASURE.match(name):
        return True
    if re.fullmatch(_ENDPOINT, name, re.I):
        # EFS, TTR and BCR are genes too.
        is_indicator = len(set(values[~np.isnan(values)])) == 2
        return is_indicator or name.upper() not in ("EFS", "TTR", "BCR", "TTP")
    # Digits belong to their word here, so that the genes `DEAD1` and `age-1` stay genes.
    words = set(re.findall(r"[a-z]+(?:-?\d+)?", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()))
    return bool(words & _CLINICAL) and len(words) <= _LONGEST_CLINICAL_NAME and not words & _DESCRIBES_A_GENE
