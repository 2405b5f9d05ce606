"""`python -m cage_torch.convert`: store any supported file as a cohort file."""

from dataclasses import replace
from typing import cast

from omegaconf import DictConfig, OmegaConf

from cage_torch.cli.command import command
from cage_torch.cli.settings import ConvertSettings
from cage_torch.cli.terminal import Terminal
from cage_torch.errors import InputError, some
from cage_torch.io import hdf5
from cage_torch.io.cohort_file import save_cohort
from cage_torch.io.outputs import claim, sha256_of
from cage_torch.io.paths import user_path
from cage_torch.io.source import file_of, read_file
from cage_torch.outcomes.classes.labels import read_labels
from cage_torch.reporting.text import outline


def convert(config: DictConfig) -> None:
    settings, console = cast(ConvertSettings, OmegaConf.to_object(config)), Terminal()
    out = user_path(settings.out)
    claim([hdf5.output(out, "cohort")], [settings.data.path, settings.data.samples, settings.data.gene_map])
    if out.suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(f"The cohort file is HDF5, so out must end in .h5, unlike {out}.")
    cohort, counts = read_file(settings.data), ""
    if settings.data.label is not None:
        cohort, label = cohort.with_column(settings.data.label, "label column")
        classes = read_labels(cohort.samples[label]).value_counts().items()
        counts = f"\nClasses in '{label}': {some(f'{name} {count}' for name, count in classes)}"
    console.say(outline(cohort) + counts)
    save_cohort(replace(cohort, origin={"sha256": sha256_of(file_of(settings.data))} | cohort.origin), out)
    console.say(f"Wrote {out}")


if __name__ == "__main__":
    command("convert", ConvertSettings, convert)
