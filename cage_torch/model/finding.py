"""A reason to doubt a new cohort."""

from typing import NamedTuple

from cage_torch.console import Console
from cage_torch.errors import InputError
from cage_torch.model.handling import Handling


class Finding(NamedTuple):
    cause: str
    remedy: str
    stops: bool = True  # A mere doubt is only told.

    def report(self, console: Console, handling: Handling) -> None:
        if not self.stops:
            console.warn(f"{self.cause} {self.remedy}")
            return
        if not handling.allow_other_scale:
            regardless = handling.option("allow_other_scale", True)
            raise InputError(f"{self.cause}\n{self.remedy} To go on regardless, set {regardless}.")
        console.warn(f"{self.cause} The predictions may be confident and wrong.")
