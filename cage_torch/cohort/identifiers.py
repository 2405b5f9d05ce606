"""Matching IDs between files, through the ways in which other programs respell them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from unicodedata import normalize

import numpy as np

TCGA_BARCODE = re.compile(r"TCGA[-._]([A-Z0-9]{2})[-._]([A-Z0-9]{4})(?![A-Z0-9])", re.IGNORECASE)
# What aligners, counters and scanners add to a sample's name when they name its file.
FILE_ENDING = re.compile(
    r"([._-]?(Aligned(\.\w+)?\.out|ReadsPerGene\.out)|_(sorted|dedup|quant|counts|ReadsPerGene)"
    r"|\.(bam|sam|cram|cel|idat|rcc|fastq|fq|gz|sorted|txt|tsv|csv|tab|sf|htseq|counts?|(genes|isoforms)\.results))+$",
    re.IGNORECASE,
)
_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d+)\.\d+(?=(_PAR_Y)?$)")
_PUNCTUATION = re.compile(r"[\W_]")


def r_name(name: str) -> str:
    """A key that an ID shares with what R's `make.names` turns it into, in any letter case."""
    key = _PUNCTUATION.sub(".", normalize("NFKC", name).strip().casefold())
    return key[1:] if key[:1] == "x" and not key[1:2].isalpha() and len(key) > 1 else key


def gene_key(gene: str) -> str:
    """A key that a gene ID keeps when R respells it, or when its Ensembl version changes."""
    return r_name(_ENSEMBL_VERSION.sub(r"\1", gene))


def bare_name(name: str) -> str:
    """Without the folder and ending of featureCounts' columns, or the zeros that Excel drops."""
    key = r_name(FILE_ENDING.sub("", re.split(r"[/\\]", name.strip())[-1]))
    return re.sub(r"^0*(\d+?)(\.0)?$", r"\1", key)


def match_keys(wanted: Iterable[str], offered: Iterable[str]) -> np.ndarray:
    """The position in `offered` of each wanted key, or −1 unless it stands once on each side."""
    wanted, offered = list(wanted), list(offered)
    asked, given = Counter(wanted), Counter(offered)
    places = {key: place for place, key in enumerate(offered) if key and given[key] == asked[key] == 1}
    return np.array([places.get(key, -1) for key in wanted], np.int64)


def match_samples(wanted: Sequence[str], offered: Sequence[str]) -> np.ndarray:
    """The position in `offered` of each wanted sample ID, or −1. The closest spelling wins."""
    first = {name: place for place, name in reversed(list(enumerate(offered))) if name}
    position = np.array([first.get(name, -1) for name in wanted], np.int64)
    for match in (partial(_match_spelled, r_name), partial(_match_spelled, bare_name), _match_file_names):
        if (position < 0).any():
            lost = np.flatnonzero(position < 0).tolist()
            free = sorted(set(first.values()) - set(position))
            found = match([wanted[i] for i in lost], [offered[i] for i in free])
            position[lost] = np.append(free, -1)[found]
    if lost_barcodes := [i for i in np.flatnonzero(position < 0).tolist() if TCGA_BARCODE.match(wanted[i])]:
        position[lost_barcodes] = _match_barcodes([wanted[i] for i in lost_barcodes], first)
    return position


def _match_spelled(spell: Callable[[str], str], wanted: list[str], offered: list[str]) -> np.ndarray:
    return match_keys(map(spell, wanted), map(spell, offered))


def _match_file_names(wanted: list[str], offered: list[str]) -> np.ndarray:
    """Match file names on either side, such as `run3/P1_S4.dedup.bam`, to the IDs inside them."""
    forward = match_keys(_ids_inside(wanted, offered), map(r_name, offered))
    backward = match_keys(map(r_name, wanted), _ids_inside(offered, wanted))
    return np.where(forward >= 0, forward, backward)


def _ids_inside(names: list[str], ids: list[str]) -> list[str]:
    """For each file's name, the key of the one ID that stands in it as whole words; else nothing."""
    files = {name: FILE_ENDING.sub("", name) for name in names if FILE_ENDING.search(name)}
    # A bare number in a file's name may as well be a lane or a date.
    keys = {key for key in map(r_name, ids) if any(map(str.isalpha, key))} if files else set()
    inside = {}
    for name, stem in files.items():
        words = r_name(stem).split(".")[-30:]
        spans = {".".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}
        found = spans & keys
        longest = max(found, key=len, default="")
        if all(key in longest for key in found):
            inside[name] = longest
    return [inside.get(name, "") for name in names]


def _match_barcodes(wanted: Sequence[str], offered: dict[str, int]) -> list[int]:
    """TCGA barcodes match where one is a prefix of the other, such as a patient's and an aliquot's."""
    by_patient: dict[str, list[tuple[str, int]]] = {}
    for name, place in offered.items():
        by_patient.setdefault(r_name(name)[:12], []).append((r_name(name), place))
    positions = []
    for key in map(r_name, wanted):
        related = by_patient.get(key[:12], [])
        shorter = [(len(other), place) for other, place in related if key.startswith(other)]
        longer = [place for other, place in related if other.startswith(key)]
        positions.append(max(shorter)[1] if shorter else longer[0] if len(longer) == 1 else -1)
    return positions
