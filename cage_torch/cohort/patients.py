"""Which samples belong to one patient."""

import hashlib

import numpy as np
import pandas as pd

from cage_torch.cohort.annotations import as_categories
from cage_torch.cohort.identifiers import TCGA_BARCODE
from cage_torch.errors import folded

_PEOPLE = ("patient", "subject", "individual", "donor", "participant")
_PATIENT_COLUMNS = frozenset(
    {word + ending for word in _PEOPLE for ending in ("", "id", "no", "number", "code", "identifier")}
    | {"caseid", "casesubmitterid", "bcrpatientbarcode", "patientbarcode"}
)
# Among fewer genes than this, two patients may have equal values by chance.
FEWEST_TELLING_GENES = 10


def patient_columns(annotations: pd.DataFrame) -> list[str]:
    """The columns whose names say that they identify patients."""
    keys = (folded(name).translate(str.maketrans("", "", ".-#")) for name in annotations)
    return [name for name, key in zip(annotations, keys, strict=True) if key in _PATIENT_COLUMNS]


def may_name_patients(key: str) -> bool:
    """Whether a column that identifies the samples may identify their patients too, and so must be kept.

    `key` is its name in lower-case letters and digits.
    """
    return key.removeprefix("bcr").startswith((*_PEOPLE, "case"))


def find_patients(expression: np.ndarray, ids: pd.Index, *named: pd.Series | None) -> np.ndarray:
    """Number the patients: samples are joined by a `named` value, a TCGA barcode or an identical profile."""
    barcodes = [found and found[1].upper() + found[2].upper() for found in map(TCGA_BARCODE.match, map(str, ids))]
    keys = [as_categories(column) for column in named if column is not None]
    return join(pd.Series(barcodes), _profiles(expression), *keys)


def join(*keys: pd.Series | np.ndarray) -> np.ndarray:
    """Number the sets of samples that any chain of equal keys links. A missing key links nothing."""
    codes = [pd.factorize(key)[0] for key in keys]
    leader, before = np.arange(len(codes[0])), None
    while not np.array_equal(leader, before):  # type: ignore[arg-type]
        before = leader
        for code in codes:
            least = np.full(code.max() + 2, len(leader))
            np.minimum.at(least, code, leader)
            leader = np.where(code < 0, leader, least[code])
        leader = leader[leader]
    return np.unique(leader, return_inverse=True)[1]


def _profiles(expression: np.ndarray) -> pd.Series:
    """A key for each sample that might have a twin. A few genes rule most samples out cheaply."""
    keys = pd.Series([None] * len(expression), dtype=object)
    if expression.shape[1] >= FEWEST_TELLING_GENES:
        glimpse = expression[:, :: -(-expression.shape[1] // 256)]
        suspects = np.flatnonzero(pd.Series([row.tobytes() for row in glimpse]).duplicated(keep=False))
        keys[suspects] = [hashlib.sha256(expression[i].tobytes()).digest() for i in suspects]
    return keys
