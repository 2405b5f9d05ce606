"""The bundled table of human genes, and which gene each of a cohort's IDs stands for.

A number or a short word is some gene's ID by accident, so the IDs of a cohort are always judged together.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pandas as pd

from cage_torch.cohort.identifiers import r_name

SYMBOL, OLD_SYMBOL, ENTREZ, ENSEMBL = "symbols", "old symbols", "Entrez IDs", "Ensembl IDs"
# The share of real Entrez IDs that miss the table is at most this much of the share that arbitrary numbers would.
MISSES_AGAINST_CHANCE = 1 / 3
NEIGHBOURHOOD = 50  # numbers on either side, from which that chance is taken
# Yeast and others write their genes in capitals too. Fewer of theirs than this are current human symbols.
LEAST_CURRENT = 0.3
# Fish and frogs share many symbols with us, in lower case. So more of those must be known.
LEAST_KNOWN_IN_LOWER_CASE = 0.8

_ENSEMBL = re.compile(r"(?<![A-Z0-9])(ENS[A-Z]*G\d{11})(?:\.\d+)?(?:_at$|(?![A-Z0-9])[_:.-]?)", re.IGNORECASE)
_NUMBER = re.compile(r"X?([1-9]\d{0,8})(?:\.0|_at)?")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9.@-]*")
_BETWEEN_PARTS = re.compile(r"[|()\s]+")
_AFFYMETRIX_PROBE = re.compile(r"\d+_[a-z]_at")
_NUMBERED = re.compile(r"([a-z]+\.?)(\d{1,12})")
_SHORT_NAME = re.compile(r"[a-z]{1,2}\.?\d*")


class HumanGenes:
    """Look-ups that give a gene's Entrez ID. Names are spelled by `r_name`, and none stands for two genes."""

    def __init__(self) -> None:
        with (files("cage_torch.data") / "human_genes.tsv.xz").open("rb") as file:
            self._rows = pd.read_csv(file, sep="\t", compression="xz", index_col="entrez", na_filter=False)
        self.entrez = self._rows.index.to_numpy()  # ascending

    def _lookup(self, column: str) -> dict[str, int]:
        cells = zip(self.entrez.tolist(), self._rows[column].tolist(), strict=True)
        return {name: gene for gene, cell in cells for name in cell.split()}

    @cached_property
    def symbols(self) -> pd.Series:
        stored = self._rows["symbol"]
        return stored.where(stored != "", "LOC" + self._rows.index.astype(str))

    @cached_property
    def by_symbol(self) -> dict[str, int]:
        keys = self.symbols.map(r_name).drop_duplicates(keep=False)
        return dict(zip(keys.tolist(), keys.index.tolist(), strict=True))

    @cached_property
    def by_alias(self) -> dict[str, int]:
        return {f"loc{gene}": gene for gene in self.entrez.tolist()} | self._lookup("aliases")

    @cached_property
    def by_ensembl(self) -> dict[str, int]:
        return self._lookup("ensembl")

    @cached_property
    def by_other_ensembl(self) -> dict[str, int]:
        """The links that only Ensembl makes, mostly for a gene's copies on other haplotypes."""
        return self._lookup("other_ensembl")


@cache
def human_genes() -> HumanGenes:
    return HumanGenes()


class Parts(NamedTuple):
    """What an ID such as `TP53|7157` is made of, going by its spelling alone."""

    number: int = 0
    ensembl: str = ""
    word: str = ""


def parts_of(name: str) -> Parts:
    if "_PAR_Y" in name:  # An empty second copy of a gene on the X chromosome.
        return Parts()
    ensembl = _ENSEMBL.findall(name)
    rest = _ENSEMBL.sub("|", name).replace("_|", "|").replace(":|", "|") if ensembl else name
    pieces = _BETWEEN_PARTS.split(rest)
    numbers = [int(found[1]) for found in map(_NUMBER.fullmatch, pieces) if found]
    words = [piece for piece in pieces if _WORD.fullmatch(piece) and not _NUMBER.fullmatch(piece)]
    # Words with only spaces between them are a phrase, such as "gene 12"; several of a kind are several genes.
    is_phrase = len(pieces) > 1 and not ensembl and "|" not in name and "(" not in name
    if is_phrase or "//" in name or len(ensembl) > 1 or len(numbers) > 1:
        return Parts()
    return Parts(
        number=numbers[0] if numbers else 0,
        ensembl=ensembl[0].upper() if ensembl else "",
        word=words[0] if len(words) == 1 else "",
    )


class Identity(NamedTuple):
    entrez: int = 0  # 0 if the gene is unknown
    kind: str = ""  # of the ID that it was known by
    is_main: bool = False  # as a current symbol is, and an alias is not


class GeneIds:
    """One cohort's gene IDs. The table is loaded only if some of them are spelled like human ones."""

    def __init__(self, ids: Iterable[object]) -> None:
        self.ids = [str(name).strip() for name in ids]
        self.parts = [parts_of(name) for name in self.ids]

    @cached_property
    def are_numbers(self) -> bool:
        return sum(part.number > 0 for part in self.parts) > len(self.ids) / 2

    @cached_property
    def may_be_entrez(self) -> bool:
        """Row numbers are not. Nor is `1000_at`, where probes such as `1002_f_at` stand beside it."""
        if not self.are_numbers or _are_consecutive({part.number for part in self.parts} - {0}):
            return False
        return not any(map(_AFFYMETRIX_PROBE.fullmatch, self.ids))

    @cached_property
    def may_be_ensembl(self) -> bool:
        return any(part.ensembl.startswith("ENSG0") for part in self.parts)

    @cached_property
    def may_be_symbols(self) -> bool:
        """Mice and rats have many of our symbols, but with one capital: `Actb`."""
        words = [part.word for part in self.parts if part.word]
        capitalised = sum(word[0].isupper() and word[1:].islower() for word in words)
        is_other_species = not self.may_be_ensembl and any(part.ensembl for part in self.parts)
        return capitalised < len(words) / 2 and not is_other_species

    @property
    def may_be_human(self) -> bool:
        return self.may_be_ensembl or self.may_be_entrez or self.may_be_symbols

    @cached_property
    def kind(self) -> str | None:
        """The kind of human ID that most of these are, if any."""
        kinds = Counter(SYMBOL if each.kind == OLD_SYMBOL else each.kind for each in self.identities if each.entrez)
        return kinds.most_common(1)[0][0] if kinds.total() >= max(1, LEAST_CURRENT * len(self.ids)) else None

    @cached_property
    def identities(self) -> list[Identity]:
        """The gene of each ID. In a compound, a stable ID counts before a symbol, which may have changed hands."""
        identities = [Identity()] * len(self.ids)
        readings = [
            (self.may_be_entrez, self._as_entrez),
            (self.may_be_ensembl, self._as_ensembl),
            (self.may_be_symbols, self._as_symbols),
        ]
        for is_possible, read in readings:
            if is_possible:
                identities = [old if old.entrez else new for old, new in zip(identities, read(), strict=True)]
        return identities

    def _as_entrez(self) -> list[Identity]:
        """Most small numbers are some gene's. Real IDs are so far more often than the numbers around them."""
        entrez = human_genes().entrez
        numbers = np.array([part.number for part in self.parts])
        known = np.isin(numbers, entrez)
        nearby = entrez.searchsorted(numbers + NEIGHBOURHOOD, "right") - entrez.searchsorted(numbers - NEIGHBOURHOOD)
        judged = (numbers > 0) & (nearby > 0)
        misses_by_chance = (1 - nearby[judged] / (2 * NEIGHBOURHOOD + 1)).sum()
        # One fewer, since a handful of numbers would often come that near by luck.
        allowed_misses = max(0, MISSES_AGAINST_CHANCE * misses_by_chance - 1)
        if known.mean() < 0.5 or (judged & ~known).sum() > allowed_misses:
            known[:] = False
        return [Identity(gene, ENTREZ, is_main=True) if gene else Identity() for gene in (numbers * known).tolist()]

    def _as_ensembl(self) -> list[Identity]:
        table = human_genes()

        def identify(name: str) -> Identity:
            if name in table.by_ensembl:
                return Identity(table.by_ensembl[name], ENSEMBL, is_main=True)
            return Identity(table.by_other_ensembl[name], ENSEMBL) if name in table.by_other_ensembl else Identity()

        return [identify(part.ensembl) for part in self.parts]

    def _as_symbols(self) -> list[Identity]:
        table = human_genes()
        keys = [r_name(part.word or name) for name, part in zip(self.ids, self.parts, strict=True)]
        has_word = np.array([bool(part.word) for part in self.parts])
        current = has_word & [key in table.by_symbol for key in keys]
        old = has_word & ~current & [key in table.by_alias for key in keys]
        # Almost any letter or two with a number is some gene's alias, so those prove nothing.
        telling = current | (old & [not _SHORT_NAME.fullmatch(key) for key in keys])
        made_up = _in_made_up_series(keys, telling)
        judged = ~made_up & [bool(part.word) or part == Parts() for part in self.parts]
        if not judged.any():
            return [Identity()] * len(keys)

        if sum(part.word.islower() for part in self.parts) > has_word.sum() / 2:
            are_symbols = telling[judged].mean() >= LEAST_KNOWN_IN_LOWER_CASE
        else:
            are_symbols = current[judged].mean() >= LEAST_CURRENT or telling[judged].mean() > 0.5
        # Among real symbols, a series may be a family of genes after all.
        trusted = are_symbols & (~made_up | (telling & (made_up.mean() < 0.5)))
        identities = [Identity()] * len(keys)
        for place in np.flatnonzero(trusted & current).tolist():
            identities[place] = Identity(table.by_symbol[keys[place]], SYMBOL, is_main=True)
        for place in np.flatnonzero(trusted & old).tolist():
            identities[place] = Identity(table.by_alias[keys[place]], OLD_SYMBOL)
        return identities


def _are_consecutive(numbers: set[int]) -> bool:
    return len(numbers) > 1 and max(numbers) - min(numbers) + 1 == len(numbers)


def _in_made_up_series(keys: list[str], telling: np.ndarray) -> np.ndarray:
    """Which names are one stem with a number, as in G1, G2, G3, where most are no gene's or they merely count."""
    series: dict[str, dict[int, int]] = defaultdict(dict)
    for place, found in enumerate(map(_NUMBERED.fullmatch, keys)):
        if found:
            series[found[1]][place] = int(found[2])
    made_up = np.zeros(len(keys), bool)
    for stem, members in series.items():
        places, numbers = list(members), set(members.values())
        if len(numbers) >= 3:
            counts = len(stem) <= 2 and min(numbers) <= 1 and _are_consecutive(numbers)
            made_up[places] = counts or telling[places].mean() < 0.5
    return made_up
