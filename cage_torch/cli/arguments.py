"""From arguments as users type them to overrides that Hydra's grammar takes."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from cage_torch.io.paths import user_path

_WHERE = "data.where"
_FOLDERS = ("hydra.run.dir", "hydra.sweep.dir")
# These name classes, where `null`, `007` and `1e3` are text.
_CLASS_SETTINGS = ("data.positive", "data.classes", "data.event_value", "validation.value", _WHERE)
_BARE_WORD = re.compile(r"[\w.+-]+")


def overrides_of(argument: str) -> Iterator[str]:
    name, equals, value = argument.partition("=")
    setting = name.lstrip("+")
    if argument.startswith("-") or not equals:
        yield argument
    elif setting == _WHERE and value.startswith("{") and value != "{}":
        yield from _filters(value)
    elif setting.startswith(f"{_WHERE}."):
        yield _filter(setting.removeprefix(f"{_WHERE}."), value)
    elif setting in _FOLDERS and value.strip("'\"").startswith("~"):
        folder = user_path(value.strip("'\""))
        yield f"{name}={_quoted(str(folder))}"
    else:
        yield _override(name, value)


def _override(name: str, value: str) -> str:
    """Quote a value that Hydra would refuse or respell, such as `t(9;22)` or `Données (1).csv`."""
    is_list = value.startswith("[") and value.endswith("]")
    items = [item.strip() for item in value[1:-1].split(",")] if is_list else [value]
    names_classes = name.lstrip("+").startswith(_CLASS_SETTINGS) and f"{name}={value}" != "data.classes=null"
    if _parses(f"{name}={value}") and not (names_classes and all(map(_BARE_WORD.fullmatch, items))):
        return f"{name}={value}"
    return f"{name}=[{','.join(map(_quoted, items))}]" if is_list else f"{name}={_quoted(value)}"


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        return False
    return True


def _quoted(text: str) -> str:
    # Before a quote, a backslash of the text's own must be doubled.
    return "'" + re.sub(r"(\\+)(?='|$)", r"\1\1", text).replace("'", "\\'") + "'"


def _filters(mapping: str) -> Iterator[str]:
    """`{sex:F,'disease state:ch1':[a,b]}`. Hydra's own dictionaries cannot have such keys."""
    spaced = re.sub(r"""([{,]\s*(?:'[^']*'|"[^"]*"|[^,{\[\]]+)):""", r"\1: ", mapping)
    try:
        filters = yaml.load(spaced, yaml.BaseLoader).items()
    except (yaml.YAMLError, AttributeError):
        yield f"++{_WHERE}={mapping}"
        return
    for column, wanted in filters:
        values = wanted if isinstance(wanted, list) else [wanted]
        yield _filter(column, f"[{','.join(_quoted(str(each)) for each in values)}]")


def _filter(column: str, value: str) -> str:
    """A column may have any name, and a setting may not, so its other characters travel as their code points."""
    key = re.sub(r"[^A-Za-z0-9]|^\d", lambda found: f"_{ord(found[0]):x}_", column.strip("'\""))
    # Its keys are the user's own, which Hydra would take for typos without the `++`.
    return _override(f"++{_WHERE}.{key}", value)


def filters_of(where: Mapping[str, Any]) -> dict[str, Any]:
    """The setting `data.where`, with its columns' own names."""
    return {
        re.sub(r"_([0-9a-f]{2,6})_", lambda found: chr(int(found[1], 16)), key): value for key, value in where.items()
    }
