"""What the user asks of a cohort."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Question:
    """What to predict, and from which samples. docs/settings.md explains each field, under `data`."""

    label: str | None = None
    label_pattern: str | None = None
    classes: Any = None  # a list
    positive: str | None = None
    time: str | None = None
    event: str | None = None
    event_value: Any = None  # a value or a list
    horizons: Any = None  # a time or a list
    where: dict[str, Any] = field(default_factory=dict)  # for each column, a value or a list
    patient: str | None = None
    group: str | None = None
    batch: Any = None  # a column or a list
    cohort: str | None = None
    covariates: Any = None  # a column or a list
    transform: str = "auto"
