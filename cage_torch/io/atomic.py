"""Keeping files whole: a crash or a full disk leaves what was there before, and hashes tell them apart."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from cage_torch.errors import InputError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a hidden neighbour to write to, which takes the place of `path` once it is whole."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
    finally:
        partial.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def protect(inputs: Iterable[str | PathLike[str] | None], outputs: Iterable[Path]) -> None:
    """Stop before an output would replace an input."""
    sources = [Path(path).expanduser() for path in inputs if path]
    for output in outputs:
        if output.exists() and any(source.exists() and output.samefile(source) for source in sources):
            raise InputError(f"{output} is an input of this command, so it cannot be an output too.")
