"""Fetching a public cohort once, and keeping it as a cohort file."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from filelock import FileLock

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, Unreachable
from cage_torch.io.cohort_file import save_cohort
from cage_torch.io.outputs import sha256_of
from cage_torch.io.paths import user_path
from cage_torch.io.source import input_file

CONNECT_SECONDS, STALL_SECONDS = 4, 15
# The pause before each round of tries. An address that timed out or that lacks the file is not tried again.
PAUSE_SECONDS: tuple[float, ...] = (0, 0.5, 1.5)


@dataclass(frozen=True)
class PublicCohort:
    name: str
    credit: str
    urls: tuple[str, ...]
    sha256: str | None
    file_names: tuple[str, ...]  # under which a copy fetched by hand is found in the cache
    # Verifies and reads a file, given the expected checksum and a folder for temporary files.
    parse: Callable[[Path, str | None, Path], Cohort]


def require_checksum(path: Path, expected: str | None, *alternatives: Path) -> None:
    if expected and not any(sha256_of(each) == expected.lower() for each in (path, *alternatives)):
        raise InputError(
            f"{path.name} failed its checksum: its SHA-256 is {sha256_of(path)}, not {expected}. "
            "Fetch it again or, if it is meant to differ, set data.sha256."
        )


def cached(
    public: PublicCohort,
    say: Callable[[str], None],
    archive: str | None = None,
    url: str | None = None,
    sha256: str | None = None,
    cache: str | None = None,
) -> Path:
    """The cohort file, made first if need be. Jobs that start together wait for the one that makes it."""
    folder = user_path(cache or os.environ.get("CAGE_TORCH_CACHE") or "~/.cache/cage_torch")
    checksum = sha256 or public.sha256
    given = None if archive is None else input_file(archive)
    # The name says what the file was made from, so other data is never taken for it.
    identity = checksum.lower() if checksum else sha256_of(given) if given else url or public.urls[0]
    target = folder / f"{public.name}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}.h5"
    if target.exists():
        return target
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f".{public.name}.lock"):
        if not target.exists():
            with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
                by_hand = (folder / name for name in public.file_names if (folder / name).is_file())
                copy = given or next(by_hand, None)
                sources = [copy] if copy else _downloads(public, url, Path(scratch), say)
                source, cohort = _first_sound(sources, public, checksum, Path(scratch), say)
                origin = {"name": public.name, "source": public.credit, "sha256": sha256_of(source)}
                save_cohort(replace(cohort, origin=origin), target)
    return target


def _first_sound(
    sources: Iterable[Path], public: PublicCohort, checksum: str | None, scratch: Path, say: Callable[[str], None]
) -> tuple[Path, Cohort]:
    """The first file that passes its checks, and its cohort. A server may well send an error page as a file."""
    faults = []
    try:
        for source in sources:
            say(f"Checking and converting {source.name}")
            try:
                return source, public.parse(source, checksum, scratch)
            except InputError as fault:
                faults.append(fault)
    except Unreachable:
        if not faults:
            raise
    raise faults[0]


def _downloads(public: PublicCohort, url: str | None, scratch: Path, say: Callable[[str], None]) -> Iterator[Path]:
    """The file from each address in turn, then again from those whose failure may pass. Raises when none is left."""
    import pooch
    import requests

    urls = [url] if url else list(public.urls)
    target = scratch / public.file_names[0]
    download = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=(CONNECT_SECONDS, STALL_SECONDS))
    causes, waiting = {}, urls
    for pause in PAUSE_SECONDS:
        time.sleep(pause if waiting else 0)
        addresses, waiting = waiting, []
        for address in addresses:
            say(f"Downloading {address}")
            try:
                download(address, str(target), None)
            except requests.HTTPError as error:
                causes[address] = f"the server answered {str(error).partition(' for url')[0]}"
                status = error.response.status_code if error.response is not None else 500
                if status >= 500 or status in (408, 429):
                    waiting.append(address)
            except requests.RequestException as error:
                causes[address] = f"the connection to {urlsplit(address).hostname} failed or broke off"
                if not isinstance(error, requests.ConnectTimeout | ValueError):
                    waiting.append(address)
            else:
                yield target
    raise Unreachable(
        f"Could not download the {public.name} cohort: {'; '.join(dict.fromkeys(causes.values()))}. Fetch {urls[0]} "
        f"by hand, put it at {scratch.parent / public.file_names[0]} (or name it with data.path), and run again."
    )
