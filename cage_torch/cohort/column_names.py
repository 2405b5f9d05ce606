"""What a column's name says of it: that it describes processing, or that it is clinical and so no gene."""

import re

import numpy as np
import pandas as pd


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that name a unit of processing wherever they stand.
_PROCESSING = _set(
    "batch plate run lane chip flowcell slide sentrix beadchip scanner instrument sequencer machine platform operator "
    "technician lot kit pool hybridization hybridisation laboratory lab facility tss institution institute charge lote"
)
# Words that do so only if nothing else in the name is foreign to the laboratory: a `scan date` but not a `death date`.
_PLACES = _set("site center centre hospital clinic array protocol library cohort study dataset series experiment")
_TIMES = _set("date datum fecha timestamp day month year week")
_LABORATORY = _set(
    "scan scanned scanning hyb hybridized processing processed process extraction extracted isolation prep "
    "preparation sequencing sequenced seq assay amplification labeling labelling rna submission acquisition "
    "collection recruitment recruiting enrolment enrollment clinical trial source sample microarray"
)
_FILLERS = _set("id ids no nr num number name code of the characteristics comment factor value ch x")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KNOWN = sorted(
    _PROCESSING | _PLACES | _TIMES | _LABORATORY | _FILLERS | {"seq", "flow", "cell"}, key=len, reverse=True
)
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
    if words & (_PROCESSING - {"lab", "lot", "kit", "charge", "pool"}) or words >= {"source", "site"}:
        return True
    if not words <= _PROCESSING | _PLACES | _TIMES | _LABORATORY:
        return False
    if words & _PROCESSING or words & {"date", "datum", "fecha", "timestamp"}:
        return True
    # A bare `day` or `week` is a time point of the design, and a `sample site` is a part of the body.
    return bool(words & _TIMES and words & _LABORATORY) or bool(words & _PLACES and words != {"sample", "site"})


_ENDPOINT = r"(os|pfs|pfi|dfs|dfi|dss|rfs|efs|dmfs|mfs|css|ttp|ttr|bcr|drfs|idfs)"
_MEASURE = r"(time|status|event|events|months|mos|days|years|yrs|censor|censored|cens|ind|indicator|flag)"
_WITH_MEASURE = re.compile(rf"{_ENDPOINT}[\W_]*{_MEASURE}|({_MEASURE}|[te])[\W_]+{_ENDPOINT}", re.I)
_CLINICAL = _set(
    "survival surv vital death dead died deceased alive relapse relapsed recurrence recurred progression metastasis "
    "remission responder response outcome event censor censored censoring followup follow futime fustat time days "
    "months years age stage grade gleason status label class diagnosis bmi purity sex gender batch plate"
)
_LONGEST_CLINICAL_NAME = 5  # in words; a longer one is a gene's description
_DESCRIBES_A_GENE = _set("protein factor receptor gene kinase domain antigen family like associated mhc hla subunit")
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
