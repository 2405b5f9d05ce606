"""What the cohort and model files share: a stated format, a version, and safe opening."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cage_torch import __version__
from cage_torch.errors import InputError
from cage_torch.io.outputs import Output, claim, replacing
from cage_torch.io.paths import PathLike, user_path


def output(path: Path, kind: str) -> Output:
    """A cohort or model file, which may replace only another of its kind."""

    def recognise(existing: Path) -> bool:
        try:
            with h5py.File(existing, "r", locking=False) as file:
                return str(file.attrs.get("format")) == f"cage_torch.{kind}"
        except OSError:
            return False

    return Output(path, f"a {kind} file", recognise)


class _LateFailing(io.FileIO):
    """A file that reports a failed write only when it is closed, since HDF5 crashes if it is told earlier."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0

    def __exit__(self, *raised: Any) -> None:
        self.close()
        if self.failure is not None:
            raise self.failure


@contextmanager
def writing(path: PathLike, kind: str, version: int) -> Iterator[h5py.File]:
    target = user_path(path)
    claim([output(target, kind)])
    # Through a Python file, HDF5 takes no lock, which some clusters' file systems would refuse.
    with replacing(target) as partial, _LateFailing(partial, "w+") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(format=f"cage_torch.{kind}", format_version=version, written_by=__version__)
        yield file


@contextmanager
def reading(path: PathLike, kind: str, newest: int) -> Iterator[h5py.File]:
    path = user_path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            found = str(file.attrs.get("format", ""))
            if found != f"cage_torch.{kind}":
                other = found.replace(".", " ") if found.startswith("cage_torch.") else "foreign HDF5"
                raise InputError(f"{path} is a {other} file, not a cage_torch {kind}.")
            version = int(file.attrs["format_version"])
            if version > newest:
                raise InputError(
                    f"{path} has {kind} format version {version}, which is newer than the version {newest} "
                    f"that cage_torch {__version__} reads. Upgrade cage_torch."
                )
            yield file
    except (InputError, PermissionError):
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is truncated, damaged or not a cage_torch {kind} file: {error}") from error


def write_text(group: h5py.Group, name: str, values: Iterable[object]) -> None:
    """Fixed-width UTF-8 compresses well, and reads in one piece."""
    encoded = np.array([str(value).encode() for value in values], dtype=bytes)
    dtype = h5py.string_dtype("utf-8", max(1, encoded.itemsize))
    group.create_dataset(name, data=encoded.astype(dtype), compression="gzip" if len(encoded) > 500 else None)


def read_text(group: h5py.Group, name: str) -> list[str]:
    return [value.decode() for value in group[name][:].tolist()]


def write_json(group: h5py.Group, name: str, value: object) -> None:
    group[name] = json.dumps(value)


def read_json(group: h5py.Group, name: str) -> Any:
    return json.loads(group[name][()])
