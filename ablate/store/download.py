"""Downloads, checked against a hash. `ABLATE_MIRROR`, a folder or a URL, stands in for the catalogue's."""

import logging
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from ablate.errors import InputError
from ablate.store.cache import content_digest
from ablate.store.files import digest, follow_umask
from ablate.store.store import Store

log = logging.getLogger(__name__)

ATTEMPTS = 2


@dataclass(frozen=True)
class Download:
    base: str
    """The URL of the folder that `path` lies in."""
    path: str
    sha256: str
    folder: str = ""
    """Where `base` lies in a mirror and in the store's downloads."""

    @property
    def place(self) -> str:
        return f"{self.folder}/{self.path}" if self.folder else self.path


@dataclass(frozen=True)
class Link:
    """A file that a study names by its URL. No mirror stands in for it."""

    url: str
    sha256: str | None = None

    @property
    def name(self) -> str:
        last = unquote(urlsplit(self.url).path.rpartition("/")[2])
        return re.sub(r"[^\w.+-]", "_", last, flags=re.ASCII)[-100:].strip(".") or "download"

    @property
    def place(self) -> str:
        return f"urls/{digest(self.url)}/{self.name}"


def fetch(store: Store, download: Download | Link) -> Path:
    """The local copy, which is made first if it is missing or damaged."""
    target = store.downloads / download.place
    if _intact(store, target, download):
        return target
    if store.offline:
        raise InputError(f"{target.name} is not downloaded here.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        if not _intact(store, target, download):
            if target.exists():
                log.warning("%s was truncated or damaged, and is downloaded again.", target)
            if isinstance(download, Link):
                _from_link(download, target)
            else:
                _from_catalogue(download, target)
    return target


def _intact(store: Store, target: Path, download: Download | Link) -> bool:
    return target.is_file() and (
        download.sha256 is None or download.sha256.startswith(content_digest(store, target, ours=True))
    )


def _from_link(link: Link, target: Path) -> None:
    import pooch

    log.info("Fetching %s from %s.", link.name, urlsplit(link.url).hostname)
    if problem := _retrieve(link.url, link.sha256, target, link.name):
        raise InputError(f"Could not fetch {link.name}: {problem}. Check the URL, or give a file's path.")
    if link.sha256 is None:
        log.info("To pin %s, add #sha256=%s to its URL.", link.name, pooch.file_hash(str(target)))


def _from_catalogue(download: Download, target: Path) -> None:
    mirror = os.environ.get("ABLATE_MIRROR", "").strip()
    base, path = (
        (mirror.removeprefix("file://"), download.place) if mirror else (download.base, download.path)
    )
    origin = download.base + download.path
    source = f"{base.rstrip('/')}/{path}" if _is_remote(base) else str(Path(base).expanduser() / path)
    if not _is_remote(source) and not os.path.isfile(source):
        raise InputError(
            f"ABLATE_MIRROR has no {path}: there is no file {source}. "
            f"Put {origin} there, or unset ABLATE_MIRROR."
        )
    log.info("Fetching %s from %s.", download.place, "ABLATE_MIRROR" if mirror else download.base)
    if problem := _retrieve(source, download.sha256, target, download.place):
        fix = (
            f"Check that ABLATE_MIRROR holds an exact copy of {origin}."
            if mirror
            else f"Try again, or set ABLATE_MIRROR to a folder or URL that holds {download.place}."
        )
        raise InputError(f"Could not fetch {download.place}: {problem}. {fix}")


def _retrieve(source: str, sha256: str | None, target: Path, name: str) -> str | None:
    """Gives what went wrong, if anything did."""
    import pooch
    from requests import RequestException

    remote = _is_remote(source)
    downloader: Any = (
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 16) if remote else _copy
    )
    pooch.get_logger().setLevel(logging.WARNING)
    # A folder of its own, so that what a killed download left behind goes with the next one.
    drafts = target.with_name(f".{target.name}.drafts")
    for attempts_left in reversed(range(ATTEMPTS if remote else 1)):
        try:
            pooch.retrieve(source, sha256, target.name, drafts, downloader=downloader)
            follow_umask(drafts)
            os.replace(drafts / target.name, target)
            return None
        except RequestException as error:
            status = getattr(error.response, "status_code", None)
            problem = f"the server answered {status}" if status else "the connection failed or was cut"
        except ValueError:
            problem = f"it is truncated or is a different file (its SHA-256 is not {sha256})"
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        if attempts_left:
            log.warning("Fetching %s failed: %s. Trying again.", name, problem)
    return problem


def _is_remote(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _copy(source: str, output: str, _pooch: object) -> None:
    shutil.copyfile(source, output)
