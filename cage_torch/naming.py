"""How a message names an option: as an argument in Python, and as a setting on the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)
# An argument is named like the last part of its setting, but for these.
_ARGUMENTS = {
    "validation.path": "validation",
    "validation.column": "validation",
    "validation.label": "validation_label",
    "validation.time": "validation_time",
    "validation.event": "validation_event",
}


@contextmanager
def command_line() -> Iterator[None]:
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


def option(setting: str, value: object = None) -> str:
    """`option("data.genes_in", "rows")` is `data.genes_in=rows` in a command, and else `genes_in='rows'`."""
    if _ON_COMMAND_LINE.get():
        return setting if value is None else f"{setting}={_as_typed(value)}"
    argument = _ARGUMENTS.get(setting, setting.rpartition(".")[2])
    return f"`{argument}`" if value is None else f"{argument}={value!r}"


def _as_typed(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    if isinstance(value, dict):
        return "'{" + ",".join(f"{name}:{_as_typed(each)}" for name, each in value.items()) + "}'"
    return str(value).lower() if isinstance(value, bool) else str(value)
