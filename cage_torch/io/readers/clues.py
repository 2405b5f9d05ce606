"""What is known of a table before it is read."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cage_torch.cohort import vocabulary
from cage_torch.cohort.gene_ids import match_genes
from cage_torch.cohort.identifiers import gene_key
from cage_torch.io.readers.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Clues:
    """The sample sheet, and the arguments of `read_cohort` by the same names."""

    sheet: Sheet | None = None
    label: str | None = None
    genes_in: str = "auto"
    gene_column: str | None = None
    value_column: str | None = None
    id_column: str | None = None
    known_genes: pd.Index | None = None

    @property
    def named_keys(self) -> set[str]:
        """Columns that a setting names as something other than values."""
        return {vocabulary.key(name) for name in (self.label, self.gene_column, self.id_column) if name is not None}

    @property
    def text_keys(self) -> set[str]:
        """Columns to keep as text for now: those, and any that the sheet may have for numeric IDs."""
        return self.named_keys | (set() if self.sheet is None else set(self.sheet.numeric_ids))

    @cached_property
    def _known_keys(self) -> set[str]:
        return set() if self.known_genes is None else {gene_key(str(gene)) for gene in self.known_genes}

    def count_known(self, ids: list[str]) -> int:
        """How many of the known genes are among these IDs."""
        return len(self._known_keys.intersection(map(gene_key, ids))) if self._known_keys else 0

    def count_translated(self, ids: list[str]) -> int:
        """As `count_known`, but under any kind of ID. That may load the table of human genes."""
        if self.known_genes is None:
            return 0
        return int((match_genes(self.known_genes, pd.Index(ids).unique()).position >= 0).sum())
