"""NanoString's positive and negative controls, which measure the assay and not the patient."""

import re

import numpy as np

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import some
from cage_torch.io.readers.clues import Clues
from cage_torch.io.readers.columns import Column

_CONTROL_NAME = re.compile(r"(POS|NEG)_[A-H](\W.*)?")
_CONTROL_PREFIXES = ("POS", "NEG", "ERCC")
_CLASS_COLUMNS = ("codeclass", "classname", "class", "probetype")


def without_control_probes(cohort: Cohort, margin: list[Column], clues: Clues) -> Cohort:
    """Leave out probes named like `POS_A(128)`, or named `NEG…` and classed so too, unless a model has them.

    `margin` is all the text that the table gives for each gene.
    """
    genes = cohort.genes.tolist()
    controls = {place for place, gene in enumerate(genes) if gene[3:4] == "_" and _CONTROL_NAME.fullmatch(gene)}
    for classes in margin:
        if classes.key in _CLASS_COLUMNS:
            marked = [place for place, cell in enumerate(classes.cells) if cell.casefold() in ("positive", "negative")]
            for column in margin:
                if column is not classes:
                    controls.update(
                        place for place in marked if column.cells[place].upper().startswith(_CONTROL_PREFIXES)
                    )
    places = [place for place in sorted(controls) if not clues.count_known([genes[place]])]
    if not places:
        return cohort
    kept = cohort.take_genes(np.setdiff1d(np.arange(len(genes)), places))
    return kept.noting(f"Left out {len(places):,} control probes: {some(cohort.genes[places])}.")
