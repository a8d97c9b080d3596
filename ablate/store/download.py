"""Downloads, checked against a pinned hash. `ABLATE_MIRROR`, a folder or a URL, stands in for the source."""

import logging
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ablate.errors import InputError
from ablate.store.cache import content_digest
from ablate.store.files import follow_umask
from ablate.store.store import Store

log = logging.getLogger(__name__)

ATTEMPTS = 2


@dataclass(frozen=True)
class Download:
    base: str
    """The URL of the folder that `path` lies in."""
    path: str
    """The same under the source, a mirror and the store's downloads."""
    sha256: str


def fetch(store: Store, download: Download) -> Path:
    """The local copy, which is made first if it is missing or damaged."""
    target = store.downloads / download.path
    if _intact(store, target, download):
        return target
    if store.offline:
        raise InputError(f"{target.name} is not downloaded here.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        if not _intact(store, target, download):
            if target.exists():
                log.warning("%s was cut short or damaged, and is fetched again.", target)
            _retrieve(download, target)
    return target


def _intact(store: Store, target: Path, download: Download) -> bool:
    return target.is_file() and download.sha256.startswith(content_digest(store, target, ours=True))


def _retrieve(download: Download, target: Path) -> None:
    import pooch
    from requests import RequestException

    mirror = os.environ.get("ABLATE_MIRROR", "").strip()
    base = (mirror or download.base).removeprefix("file://")
    if remote := base.lower().startswith(("http://", "https://")):
        source = f"{base.rstrip('/')}/{download.path}"
        downloader: Any = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 16)
    else:
        source = str(Path(base).expanduser() / download.path)
        downloader = _copy
        if not os.path.isfile(source):
            raise InputError(
                f"ABLATE_MIRROR has no {download.path}: there is no file {source}. "
                f"Put {download.base}{download.path} there, or unset ABLATE_MIRROR."
            )
    pooch.get_logger().setLevel(logging.WARNING)
    log.info("Fetching %s from %s.", download.path, "ABLATE_MIRROR" if mirror else download.base)
    # A folder of its own, so that what a killed download left behind goes with the next one.
    drafts = target.with_name(f".{target.name}.drafts")
    for attempts_left in reversed(range(ATTEMPTS if remote else 1)):
        try:
            pooch.retrieve(source, download.sha256, target.name, drafts, downloader=downloader)
            follow_umask(drafts)
            os.replace(drafts / target.name, target)
            return
        except RequestException as error:
            status = getattr(error.response, "status_code", None)
            problem = f"the server answered {status}" if status else "the connection failed or was cut"
        except ValueError:
            problem = f"it is cut short or is another file (its SHA-256 is not {download.sha256})"
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        if attempts_left:
            log.warning("Fetching %s failed: %s. Trying again.", download.path, problem)
    fix = (
        f"Check that ABLATE_MIRROR holds an exact copy of {download.base}{download.path}."
        if mirror
        else f"Try again, or set ABLATE_MIRROR to a folder or URL that holds {download.path}."
    )
    raise InputError(f"Could not fetch {download.path}: {problem}. {fix}")


def _copy(source: str, output: str, _pooch: object) -> None:
    shutil.copyfile(source, output)
