"""From a file on disk to lines of text: unpacking, decoding, and the limits on size."""

import codecs
import csv
import io
import lzma
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

import pyarrow as pa
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.zip import ZipFileSystem
from fsspec.utils import infer_compression

from cage_torch.errors import InputError, some
from cage_torch.io.source import require_bytes

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

CHUNK_BYTES = 2**18
LONGEST_LINE = 2**26
# What Excel, R and Python write. With more code pages to choose from, one accent could be taken for another.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError, zipfile.BadZipFile, pa.ArrowException, csv.Error)


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    """Turn what the libraries raise about a file into a message that names it."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not UTF-8, UTF-16 or Windows-1252 text ({error}), nor named as another format that "
            "cage_torch reads. If it is a table, save it as 'CSV UTF-8' or as .xlsx; if it is packed, end its name "
            "in .gz or .zip."
        ) from error
    except PermissionError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is truncated, damaged or not what its name says: {error}") from error


def _is_zip(path: Path) -> bool:
    return infer_compression(path.name) == "zip"


def _only_member(path: Path) -> str:
    """The one file in a zip archive, not counting what macOS adds."""
    with zipfile.ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not each.is_dir()]
    files = [each for each in files if not PurePosixPath(each.filename).name.startswith(".")]
    if len(files) != 1:
        names = some(each.filename for each in files) or "none"
        raise InputError(f"{path} holds {len(files)} files ({names}), not one. Unpack it, and name the one to read.")
    if files[0].flag_bits & 1:
        raise InputError(f"{path} needs a password. Unpack it first.")
    require_bytes(files[0].file_size, f"{path}, unpacked,")
    return files[0].filename


def unpacked_name(path: Path) -> PurePosixPath:
    """The name of the file that is inside, if this one is packed."""
    name = PurePosixPath(_only_member(path) if _is_zip(path) else path.name)
    return PurePosixPath(name.stem if infer_compression(name.name) else name.name)


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    system, name = LocalFileSystem(), str(path)
    with ExitStack() as stack:
        if _is_zip(path):
            name = _only_member(path)
            system = ZipFileSystem(stack.enter_context(path.open("rb")), skip_instance_cache=True)
        yield stack.enter_context(system.open(name, "rb", compression="infer"))


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """The file itself or, if it is packed, an unpacked copy, for the formats that cannot be read as a stream."""
    name = unpacked_name(path).name
    if name == path.name:
        yield path
        return
    with TemporaryDirectory() as folder:
        with _open(path) as packed, Path(folder, name).open("wb") as copy:
            shutil.copyfileobj(packed, copy)
        yield Path(folder, name)


def lines_of(path: Path, errors: str = "strict") -> Iterator[str]:
    """Each line, without its end."""
    rest = ""
    for text in _decoded(path, errors):
        if "\0" in text:
            raise UnicodeError("it holds NUL bytes")
        *lines, rest = (rest + text).split("\n")
        if len(rest) >= LONGEST_LINE:
            raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters, which is the limit.")
        yield from lines
    if rest:
        yield rest


def _decoded(path: Path, errors: str) -> Iterator[str]:
    """The text, piece by piece. ASCII is the same in every encoding, so the first piece with more than that decides."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder, size = None, 0
    with _open(path) as file:
        # A piece runs on to the end of its line, so that it does not end within a character.
        while chunk := file.read(CHUNK_BYTES) + file.readline(16 * CHUNK_BYTES):
            size += len(chunk)
            require_bytes(size, f"{path}, unpacked,")
            if decoder is None and not chunk.isascii():
                decoder = codecs.getincrementaldecoder(_encoding_of(chunk))(errors)
            yield newlines.decode(chunk.decode("ascii") if decoder is None else decoder.decode(chunk))
    yield newlines.decode("" if decoder is None else decoder.decode(b"", final=True), final=True)


def _encoding_of(chunk: bytes) -> str:
    import chardet

    return chardet.detect(chunk, max_bytes=len(chunk), include_encodings=_ENCODINGS)["encoding"] or "utf-8"
