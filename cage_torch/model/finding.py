"""A reason to doubt a new cohort."""

from typing import NamedTuple

from cage_torch.console import Console
from cage_torch.errors import InputError
from cage_torch.naming import option


class Finding(NamedTuple):
    cause: str
    remedy: str

    def report(self, console: Console, *, allowed: bool, prefix: str = "") -> None:
        """Stop or, if that is `allowed`, warn. `prefix` comes before the names of the settings."""
        if not allowed:
            regardless = option(f"{prefix}allow_other_scale", True)
            raise InputError(f"{self.cause}\n{self.remedy} To go on regardless, set {regardless}.")
        console.warn(f"{self.cause} The predictions may be confident and wrong.")
