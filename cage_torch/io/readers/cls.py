"""CLS files, which give the labels of a GCT's samples by position."""

import itertools
from dataclasses import replace
from pathlib import Path

from cage_torch.cohort.cohort import MAX_SAMPLES, Cohort
from cage_torch.errors import InputError, folded, some
from cage_torch.io.readers.cells import filled_lines
from cage_torch.io.readers.files import lines_of
from cage_torch.naming import option


def annotate_from_cls(cohort: Cohort, path: Path) -> Cohort:
    """Add the column `label`. CLS has no IDs: by its definition, it follows the matrix's order."""
    lines = [line.text.strip() for line in itertools.islice(filled_lines(lines_of(path), path), MAX_SAMPLES + 3)]
    if len(lines) < 3 or not lines[1].startswith("#") or not lines[0].split()[0].isdigit():
        raise InputError(f"{path} is not a categorical CLS file: expected counts, '# class names', then labels.")
    names, labels = lines[1].lstrip("#").split(), " ".join(lines[2:]).split()
    if not len(labels) == int(lines[0].split()[0]) == len(cohort.samples):
        raise InputError(
            f"{path} announces {lines[0].split()[0]} labels and holds {len(labels)}, but the matrix has "
            f"{len(cohort.samples)} samples."
        )
    meaning = _meaning(list(dict.fromkeys(labels)), names, path)
    notes = [f"Took the labels from {path.name}, in the matrix's order."]
    if changed := [f"{code} is {name}" for code, name in meaning.items() if code != name]:
        notes.append(f"In {path.name}, {some(changed)}.")
    return replace(cohort, samples=cohort.samples.assign(label=[meaning[label] for label in labels])).noting(*notes)


def _meaning(codes: list[str], names: list[str], path: Path) -> dict[str, str]:
    """The class of each label. `codes` are in the order in which they first appear."""
    spelled_out = {code: _name_for(code, names) for code in codes}
    if all(spelled_out.values()):
        return spelled_out
    if len(codes) > len(names):
        raise InputError(f"{path} names the classes {some(names)}, but its labels are {some(codes)}.")
    numbered = all(map(str.isdigit, codes))
    if not numbered and any(len(code) > 1 for code in codes):
        # Words say what they mean, even where the line of names has other words for it.
        return {code: spelled_out[code] or code for code in codes}

    # GenePattern takes 0 for the first name. GSEA takes the first label in the file for it, whatever its number.
    by_appearance = dict(zip(codes, names, strict=False))
    by_number = dict(zip(sorted(codes, key=lambda code: int(code) if numbered else ord(code)), names, strict=False))
    if numbered and max(map(int, codes)) < len(names):
        by_number = {code: names[int(code)] for code in codes}
    if by_number != by_appearance:
        code = next(code for code in codes if by_number[code] != by_appearance[code])
        raise InputError(
            f"{path} is ambiguous: its label {code} is {by_number[code]} if labels count through the class names, as "
            f"in GenePattern, but {by_appearance[code]} if the names are in order of appearance, as in GSEA. Write "
            f"the class names in place of the labels on its third line, or give a table in {option('data.samples')}."
        )
    return by_number


def _name_for(code: str, names: list[str]) -> str:
    """The one name that a label spells, in any letter case, or abbreviates; else nothing."""
    if code in names:
        return code
    fitting = [name for name in names if folded(name) == folded(code)]
    if not fitting and not code.isdigit():
        fitting = [name for name in names if folded(name).startswith(folded(code))]
    return fitting[0] if len(fitting) == 1 else ""
