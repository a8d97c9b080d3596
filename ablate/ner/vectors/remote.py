"""Vectors at a URL, as in `https://example.org/vectors.zip#sha256=HASH&member=vectors.txt`."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from ablate.errors import InputError, suggest
from ablate.ner.vectors.files import read_file, read_stream
from ablate.ner.vectors.index import Row
from ablate.store.download import Link

_BESIDE = re.compile(r"(.*/)?(__MACOSX/.*|\.[^/]*|(README|LICEN[CS]E)[^/]*)|.*/", re.IGNORECASE)
"""What an archive holds beside its vectors."""


@dataclass(frozen=True)
class Remote:
    link: Link
    member: str | None
    """The file to read, where the download is a zip archive."""

    @property
    def name(self) -> str:
        """For reports: without the host, a password or a query's token."""
        return PurePosixPath(self.member).name if self.member else self.link.name


def is_url(source: str) -> bool:
    return re.match(r"[a-z][a-z\d+.-]+://", source, re.IGNORECASE) is not None


def parse(source: str) -> Remote:
    url, _, fragment = source.strip().partition("#")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("expected a URL that starts with http:// or https:// and a host, or a file's path.")
    stated = {}
    for item in filter(None, re.split("[&#]", fragment)):
        key, _, value = item.partition("=")
        if key.lower() not in ("sha256", "member") or not value:
            raise InputError(f"found {item!r} after the URL's #, but expected sha256=HASH or member=NAME.")
        stated[key.lower()] = unquote(value)
    if (sha256 := stated.get("sha256", "").lower()) and not re.fullmatch("[0-9a-f]{64}", sha256):
        raise InputError(f"{sha256!r} is not a SHA-256, which has 64 hexadecimal digits. Run sha256sum FILE.")
    return Remote(Link(url, sha256 or None), stated.get("member"))


def read_download(path: Path, member: str | None) -> Iterator[Row]:
    """A vectors file, or one in a zip archive."""
    if not zipfile.is_zipfile(path):
        if member:
            raise InputError(f"{path.name} is not a zip archive. Remove member={member} from the URL.")
        yield from read_file(path)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            name = _member(archive.namelist(), member, path.name)
            with archive.open(name) as stream:
                yield from read_stream(stream, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} cannot be unpacked: {error}. Delete it to fetch it again.") from None


def _member(names: list[str], wanted: str | None, archive: str) -> str:
    names = [name for name in names if not _BESIDE.fullmatch(name)]
    found = [name for name in names if wanted in (None, name, PurePosixPath(name).name)]
    if wanted in names:
        return str(wanted)
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(f"{archive} holds no {wanted or 'vectors'}. {suggest(wanted or '', names[:20])}")
    raise InputError(
        f"{archive} holds several files: {', '.join(found[:20])}. Choose one by ending the URL in "
        f"#member={found[0]}, or in &member={found[0]} after a hash."
    )
