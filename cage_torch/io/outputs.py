"""The one rule for writing: replace only a file that cage_torch wrote for the same purpose, and only by a whole one."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cage_torch.errors import InputError
from cage_torch.io.paths import PathLike, user_path

OPENING_BYTES = 2**16
_SEAL = "\n<!-- SHA-256 of the above: "


class Output(NamedTuple):
    """A file that is to be written."""

    path: Path
    purpose: str  # such as "a model"
    recognise: Callable[[Path], bool]  # whether an existing file is cage_torch's own, for that purpose


def claim(outputs: Iterable[Output], inputs: Iterable[PathLike | None] = ()) -> None:
    """Stop unless every output can be written, with nothing lost. Call this before the work, not after."""
    sources = [user_path(path) for path in inputs if path]
    folders = set()
    for path, purpose, recognise in outputs:
        folders.add(path.parent)
        if not path.exists():
            continue
        if path.is_dir():
            raise InputError(f"{path} is a folder, so {purpose} cannot be written in its place.")
        if any(source.exists() and path.samefile(source) for source in sources):
            raise InputError(f"{path} is an input of this command, so it cannot be an output too.")
        if not path.is_file() or (path.stat().st_size > 0 and not recognise(path)):
            raise InputError(
                f"{path} already exists, and is not {purpose} as cage_torch wrote it, so it will not be replaced. "
                "Move it, or write somewhere else."
            )
    for folder in folders:
        _require_writable(folder)


def _require_writable(folder: Path) -> None:
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    try:
        with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a hidden neighbour to write to, which takes the place of `target` once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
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


def write_text(text: str, path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def sealed(page: str) -> str:
    """A page with its own hash at the end, by which a later change is noticed."""
    return f"{page}{_SEAL}{hashlib.sha256(page.encode()).hexdigest()} -->\n"


def has_broken_seal(path: Path) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace")
    page, seal, _ = text.rpartition(_SEAL)
    return bool(seal) and sealed(page) != text


def opening(path: Path) -> str:
    """The start of a file, by which it is recognised."""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(OPENING_BYTES)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
