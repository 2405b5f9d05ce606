"""Finding one cohort's genes in another, whichever kind of ID each of them uses."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cage_torch.cohort.human_genes import ENSEMBL, ENTREZ, GeneIds, Identity, human_genes
from cage_torch.cohort.identifiers import gene_key, match_keys
from cage_torch.errors import some
from cage_torch.wording import plural, series

GLANCE = 100  # how many IDs are looked at to tell whether the rest are worth reading
FEWEST_TO_OVERRULE = 50  # With fewer IDs, their kind is too unsure to set equal ones aside.


@dataclass(frozen=True, eq=False)
class GeneMatch:
    """Where the wanted genes are among the offered ones.

    Attributes:
        position: [wanted], with −1 where a gene is absent.
        note: a sentence on how many were matched through which kinds of ID. Empty if every match is exact.
    """

    position: np.ndarray
    note: str


def match_genes(wanted: pd.Index, offered: pd.Index) -> GeneMatch:
    """Find each wanted gene among the offered ones, which must be distinct.

    IDs match exactly; then without regard to letter case, R's punctuation or an Ensembl version; then as human
    symbols, old symbols, Entrez or Ensembl IDs, alone or in compounds such as `TP53|7157`. Each step takes only
    what is left, and only where one gene on each side fits. Pass all of each side's IDs, since their kind is
    judged as a whole.

    Example:
        >>> match_genes(pd.Index(["TP53", "MLL", "EGFR"]), pd.Index(["4297", "7157"])).position.tolist()
        [1, 0, -1]
    """
    position = offered.get_indexer(wanted)
    if (position >= 0).all() or (position >= 0).sum() == len(offered):
        return GeneMatch(position, "")
    if _coincide_by_accident(wanted, offered):
        note = "Matched no genes: one side has Entrez IDs, and the other has row numbers or probes that look like them."
        return GeneMatch(np.full(len(wanted), -1), note)
    matching = _Matching(_as_text(wanted), _as_text(offered), position)
    matching.by_spelling()
    if not matching.is_finished():
        matching.by_meaning()
    return GeneMatch(matching.position, matching.note())


def symbols_of(ids: pd.Index) -> pd.Index | None:
    """The current symbol of each Entrez or Ensembl ID, or "" where it is unknown.

    None if the IDs are symbols already, or are not those of human genes. That takes a glance at a few of them.

    Example:
        >>> symbols_of(pd.Index(["ENSG00000141510.5", "ENSG00000146648"])).tolist()
        ['TP53', 'EGFR']
    """
    glance = _glance_at(ids)
    mostly_ensembl = sum(part.ensembl.startswith("ENSG0") for part in glance.parts) > len(glance.ids) / 2
    if not (mostly_ensembl or glance.may_be_entrez):
        return None
    identities = GeneIds(ids).identities
    if not any(each.kind in (ENTREZ, ENSEMBL) for each in identities):
        return None
    symbols = human_genes().symbols.reindex([each.entrez for each in identities], fill_value="")
    return pd.Index(symbols.to_numpy(), name="symbol")


def as_whole_number(name: str) -> str:
    """An ID as it was before a column of floating-point numbers made `7157.0` of it."""
    return name.removesuffix(".0") if name.removesuffix(".0").isdigit() else name


def spelling_key(name: str) -> str:
    return gene_key(as_whole_number(name))


def _as_text(ids: pd.Index) -> list[str]:
    return [str(name).strip() for name in ids.tolist()]


def _glance_at(ids: pd.Index) -> GeneIds:
    return GeneIds(ids[:: max(1, len(ids) // GLANCE)])


def _coincide_by_accident(wanted: pd.Index, offered: pd.Index) -> bool:
    """Whether one side has Entrez IDs, and the other has numbers that surely are not."""
    if not all(len(ids) >= FEWEST_TO_OVERRULE and _glance_at(ids).are_numbers for ids in (wanted, offered)):
        return False
    other, possible = sorted([GeneIds(wanted), GeneIds(offered)], key=lambda ids: ids.may_be_entrez)
    if other.may_be_entrez or other.kind is not None:
        return False
    is_selection = {part.number for part in possible.parts} <= {part.number for part in other.parts} | {0}
    return not is_selection and possible.kind == ENTREZ


class _Matching:
    """The matches so far, and how each was made."""

    def __init__(self, wanted: list[str], offered: list[str], position: np.ndarray) -> None:
        self.wanted, self.offered, self.position = wanted, offered, position
        self.ways: dict[int, str] = {}

    def is_finished(self) -> bool:
        return (self.position >= 0).sum() >= min(len(self.wanted), len(self.offered))

    def _left(self) -> tuple[list[int], list[int]]:
        free = np.setdiff1d(np.arange(len(self.offered)), self.position)
        return np.flatnonzero(self.position < 0).tolist(), free.tolist()

    def _add(self, ours: int, theirs: int, way: str) -> None:
        self.position[ours], self.ways[ours] = theirs, way

    def _open_pairs(self, wanted_keys: Iterable[str], offered_keys: Iterable[str]) -> list[tuple[int, int]]:
        """The pairs, both still unmatched, whose key stands once on each side."""
        found = match_keys(wanted_keys, offered_keys)
        is_open = (found >= 0) & (self.position < 0) & ~np.isin(found, self.position)
        return list(zip(np.flatnonzero(is_open).tolist(), found[is_open].tolist(), strict=True))

    def by_spelling(self) -> None:
        lost, free = self._left()
        found = match_keys((spelling_key(self.wanted[i]) for i in lost), (spelling_key(self.offered[i]) for i in free))
        for ours, place in zip(lost, found.tolist(), strict=True):
            if place >= 0:
                self._add(ours, free[place], "by spelling")

    def by_meaning(self) -> None:
        wanted, offered = GeneIds(self.wanted), GeneIds(self.offered)
        ensembl = [[part.ensembl for part in side.parts] for side in (wanted, offered)]
        for ours, theirs in self._open_pairs(*ensembl):
            self._add(ours, theirs, f"by the {ENSEMBL} within them")
        both_are_ensembl = all(all(side) for side in ensembl)
        if self.is_finished() or both_are_ensembl or not (wanted.may_be_human and offered.may_be_human):
            return

        our_genes, their_genes = wanted.identities, offered.identities
        for ours, theirs in self._open_pairs(_best_claims(our_genes), _best_claims(their_genes)):
            # Two Ensembl IDs that differ are two genes to Ensembl, even if they are one to Entrez.
            if not (ensembl[0][ours] and ensembl[1][theirs]):
                self._add(ours, theirs, f"from {our_genes[ours].kind} to {their_genes[theirs].kind}")

        # A name that the table lacks still matches the same name within a compound.
        words = [[part.word for part in side.parts] for side in (wanted, offered)]
        for ours, theirs in self._open_pairs(*words):
            one_is_plain = words[0][ours] in (self.wanted[ours], self.offered[theirs])
            if one_is_plain and not (our_genes[ours].entrez and their_genes[theirs].entrez):
                self._add(ours, theirs, "by the names within them")

    def note(self) -> str:
        if not self.ways:
            return ""
        matched = int((self.position >= 0).sum())
        counts = [f"{matched - len(self.ways):,} exactly"] if matched > len(self.ways) else []
        example = {way: ours for ours, way in reversed(self.ways.items())}
        for way, count in Counter(self.ways.values()).most_common():
            ours = example[way]
            counts.append(
                f"{count:,} {way} ({some([self.wanted[ours]])} as {some([self.offered[self.position[ours]]])})"
            )
        return f"Matched {matched:,} of {plural(len(self.wanted), 'gene')}: {series(counts)}."


def _best_claims(identities: list[Identity]) -> list[str]:
    """Each ID's gene as a key. An alias has none where the gene is also there under its main ID."""
    with_main_id = {each.entrez for each in identities if each.is_main}
    return [
        str(each.entrez) if each.entrez and (each.is_main or each.entrez not in with_main_id) else ""
        for each in identities
    ]
