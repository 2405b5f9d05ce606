"""What the user asks to be done about a cohort that is unlike the training one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cage_torch.errors import InputError
from cage_torch.naming import option

Prevalence = float | Mapping[Any, float] | None


@dataclass(frozen=True)
class Handling:
    align: bool = False
    prevalence: Prevalence = None
    allow_missing_genes: bool = False
    allow_other_scale: bool = False
    prefix: str = ""  # of these settings' names on the command line

    def __post_init__(self) -> None:
        if self.prevalence is not None and not self.align:
            raise InputError(
                f"{self.option('prevalence')} is the case mix that alignment assumes, so it needs "
                f"{self.option('align', True)}."
            )

    def option(self, name: str, value: object = None) -> str:
        return option(self.prefix + name, value)
