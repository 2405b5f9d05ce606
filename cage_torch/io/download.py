"""Fetching a public cohort once, and keeping it as a cohort file."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from filelock import FileLock

from cage_torch.cohort.cohort import Cohort
from cage_torch.errors import InputError, Unreachable
from cage_torch.io.cohort_file import save_cohort
from cage_torch.io.outputs import sha256_of

CONNECT_SECONDS, STALL_SECONDS = 4, 15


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
    folder = Path(cache or os.environ.get("CAGE_TORCH_CACHE") or "~/.cache/cage_torch").expanduser()
    checksum = sha256 or public.sha256
    given = None if archive is None else Path(archive).expanduser()
    if given is not None and not given.is_file():
        raise InputError(f"There is no file {given}.")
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
                source = given or next(by_hand, None) or _download(public, url, Path(scratch), say)
                say(f"Checking and converting {source.name}")
                cohort = public.parse(source, checksum, Path(scratch))
                origin = {"name": public.name, "source": public.credit, "sha256": sha256_of(source)}
                save_cohort(replace(cohort, origin=origin), target)
    return target


def _download(public: PublicCohort, url: str | None, scratch: Path, say: Callable[[str], None]) -> Path:
    import pooch
    import requests

    urls = [url] if url else public.urls
    target = scratch / public.file_names[0]
    download = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=(CONNECT_SECONDS, STALL_SECONDS))
    for address in urls:
        say(f"Downloading {address}")
        try:
            download(address, str(target), None)
        except requests.HTTPError as error:
            cause = f"the server answered {str(error).partition(' for url')[0]}"
        except requests.RequestException:
            cause = f"the connection to {urlsplit(address).hostname} failed or broke off"
            break
        else:
            return target
    raise Unreachable(
        f"Could not download the {public.name} cohort: {cause}. Fetch {urls[0]} by hand, put it at "
        f"{scratch.parent / public.file_names[0]} (or name it with data.path), and run again."
    )
