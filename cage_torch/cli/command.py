"""Running a function as a command: Hydra for its settings, and plain lines for the user's mistakes."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from string import Template
from typing import Any, NoReturn

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cage_torch.cli.arguments import overrides_of
from cage_torch.errors import InputError, some
from cage_torch.naming import command_line

CONFIGS = "cage_torch.configs"
# What a user can mend, as against a fault of ours, which keeps its traceback.
MISTAKES = (InputError, OSError, MemoryError, HydraException, OmegaConfBaseException)


def is_mistake(error: BaseException) -> bool:
    return isinstance(error, MISTAKES) or _is_out_of_memory(error)


def _is_out_of_memory(error: BaseException) -> bool:
    # PyTorch's is known by name, as some commands never load it.
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def explain(error: BaseException) -> str:
    """One or two lines."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and not isinstance(error, HydraException):
        return f"{error.strerror}: {error.filename}" if error.filename else str(error)
    if _is_out_of_memory(error):
        return "Out of memory. Lower memory_gb, or use a larger machine."
    lines = str(error).strip().splitlines() or [type(error).__name__]
    if missing := re.search(r"Could not (?:find|load) '(.*)/([^/]*)'", lines[0]):
        group, name = missing.groups()
        if group == "hydra/launcher" and name.startswith(("joblib", "submitit")):
            extra = "joblib" if name == "joblib" else "slurm"
            return f"That launcher needs an extra. In the checkout, run: pip install '.[{extra}]'"
        options = [line.strip() for line in lines if re.fullmatch(r"\t\w+", line)]
        return f"There is no {group}={name}. Choose from: {some(options, 20)}."
    if bare := re.match(r"Error parsing override '([^'=]*)'", lines[0]):
        return f"'{bare[1]}' has no name. Settings are written name=value; --help lists them."
    if unknown := re.match(r"Could not override '([^']*)'", lines[0]):
        return f"There is no setting '{unknown[1]}' here. See --help for those that exist."
    if ambiguous := re.match(r"Ambiguous value for argument '\+*([^=]*)=(.*)'", lines[0]):
        name, value = ambiguous.groups()
        return (
            f"The value of {name} has a comma. If that is part of a name, quote it twice: \"{name}='{value}'\".\n"
            "For a list, write [a,b]; for one job a value, add --multirun."
        )
    cause = str(error.__cause__ or "").partition("\n")[0]
    return f"{lines[0]}: {cause}" if cause else lines[0]


def fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(1)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_mistake(error):
            raise
        fail(explain(error))
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def command(name: str, schema: type, task: Callable[[DictConfig], Any]) -> None:
    """Run `task` on the config `name`, as overridden by the command line."""
    ConfigStore.instance().store(f"{name}_settings", schema)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then hands errors on, in place of printing them.
    # Hydra 1.4 announces changes that come in 1.5, which is not installed with this release.
    warnings.filterwarnings("ignore", message=r"(?s).*Hydra 1\.5")
    warnings.formatwarning = lambda message, *where: f"Warning: {message}\n"
    sys.argv[1:] = [override for argument in sys.argv[1:] for override in overrides_of(argument)]

    # Mistakes in the task are caught inside it too, or Hydra would first print all its overrides.
    @wraps(task)
    def guarded(config: DictConfig) -> None:
        with plain_errors(), command_line():
            task(config)

    with plain_errors():
        if [each for each in sys.argv[1:] if each.startswith("-")] in (["--help"], ["-h"]):
            print(_help(name, [each for each in sys.argv[1:] if not each.startswith("-")]))
        else:
            hydra.main(config_path=f"pkg://{CONFIGS}", config_name=name, version_base="1.3")(guarded)()


def _help(name: str, overrides: list[str]) -> str:
    """As Hydra's own, which spends most of its time listing config groups that these pages do not show."""
    with hydra.initialize_config_module(CONFIGS, version_base="1.3"):
        config = hydra.compose(name, overrides, return_hydra_config=True)
    settings = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return Template(config.hydra.help.template).substitute(CONFIG=OmegaConf.to_yaml(settings))
