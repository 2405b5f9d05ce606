"""Merging the shards of one study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cage_torch.study.folder import read_study
from cage_torch.study.gene_ranking import merge_genes
from cage_torch.study.held_out import HeldOut
from cage_torch.study.result import Study
from cage_torch.study.verdict import conclude


def merge(folders: Sequence[Path]) -> Study:
    """The study that one job would have made, from all the shards' folders, in order."""
    shards = [read_study(folder) for folder in folders]
    first, tables = shards[0], dict(shards[0].tables)
    for name, order in (("metrics", "split"), ("predictions", "split"), ("permutations", "permutation")):
        pieces = [shard.tables[name] for shard in shards if name in shard.tables]
        if pieces:
            tables[name] = pd.concat(pieces).sort_values(order, kind="stable", ignore_index=True)
    tables["genes"] = merge_genes([shard.genes for shard in shards], first.outcome.effect_names)

    held_out = []
    for number in range(len(first.entries)):
        found = [shard.held_out[number] for shard in shards if number < len(shard.held_out)]
        parts = [part for part in found if part is not None]
        held_out.append(HeldOut.join(parts) if parts else None)
    timings = {name: sum(shard.provenance.timings[name] for shard in shards) for name in first.provenance.timings}
    provenance = replace(first.provenance, timings=timings, merged_from=[folder.name for folder in folders])
    plan = replace(first.plan, shards=1)
    return conclude(replace(first, plan=plan, tables=tables, held_out=held_out, provenance=provenance))
