"""`ABLATE_HOME`: the record of all inputs, runs and studies."""

import logging
import os
import time
import uuid
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ablate.errors import InputError
from ablate.store.files import checked_name, digest, read_json, write_bytes, write_json
from ablate.store.integrity import discard, intact, lost
from ablate.store.manifest import Manifest, RunRef
from ablate.store.origins import add_origin, origin_now, origins
from ablate.store.run_folder import CachedRunFolder, RunFolder

log = logging.getLogger(__name__)


class Store:
    offline = False
    """Nothing may be downloaded into it."""

    def __init__(self, home: str | Path | None = None) -> None:
        self.home = Path(os.path.abspath(os.path.expanduser(home or os.environ.get("ABLATE_HOME") or "data")))
        self.downloads = self.home / "downloads"
        self.cache = self.home / "cache"
        """Only saves time: anything in it may be deleted."""
        self.inputs = self.home / "inputs"
        self.runs = self.home / "runs"
        self.studies = self.home / "studies"
        self.optuna = self.home / "optuna"
        self.commands = self.home / "commands"
        """A held lock for each command that is adding to the store."""
        self.snapshots: dict[Hashable, str] = {}
        """The digests of the users' code that was copied through this object, which serves one command."""
        self.equivalents: dict[str, list[str]] = {}
        """By an input's digest, those that may stand for it in a run's id."""
        self._sources: dict[Path, bytes] = {}

    def read_source(self, path: Path) -> bytes:
        """A user's file as this object first read it, so that a later edit splits no study in two."""
        if path not in self._sources:
            self._sources[path] = path.read_bytes()
        return self._sources[path]

    @contextmanager
    def in_use(self) -> Iterator[Path]:
        """Keep `exclusive` out. Yields a file that is there until the block ends."""
        mark = self.commands / f"{uuid.uuid4().hex}.lock"
        held = FileLock(mark)
        with self._gate():
            held.acquire()
        try:
            yield mark
        finally:
            held.release()
            with suppress(OSError):
                mark.unlink()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Raise InputError if the store is in use, and else make new commands wait for the block."""
        with self._gate():
            for mark in self.commands.glob("*.lock"):
                try:
                    with FileLock(mark).acquire(blocking=False):
                        pass
                except Timeout:
                    raise InputError(
                        f"Another command is using {self.home}. Try again when it has ended."
                    ) from None
                mark.unlink(missing_ok=True)
            yield

    def _gate(self) -> FileLock:
        self.commands.mkdir(parents=True, exist_ok=True)
        return FileLock(self.commands / "gate")

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.runs / checked_name(run_id))

    def cached_run(self, run_id: str) -> CachedRunFolder:
        return CachedRunFolder(self.runs / checked_name(run_id))

    def input(self, kind: str, key: str) -> Path:
        """Where the input (a file or a folder) of this kind and digest lies."""
        return self.inputs / kind / checked_name(key)

    def cached(self, topic: str, name: str) -> Path:
        """Where a file of the cache lies. `clean --cache` removes only what `reachability.caches` knows."""
        return self.cache / topic / name

    def put(self, kind: str, content: bytes) -> str:
        """Copy an input into the store, and give its digest."""
        key = digest(content)
        if not intact(path := self.input(kind, key), key):
            discard(path)
            write_bytes(path, content)
        return key

    def get(self, kind: str, key: str) -> bytes:
        if not intact(path := self.input(kind, key), key):
            raise lost(path)
        return path.read_bytes()

    def manifest_path(self, manifest: Manifest) -> Path:
        return (
            self.studies
            / checked_name(manifest.name)
            / checked_name(f"{manifest.key}.{manifest.inputs}.json")
        )

    def save(self, manifest: Manifest) -> None:
        self.claim(manifest)
        manifest.written = time.time()
        uses = [ref for ref in manifest.uses if ref.kind != "sweep"]
        write_json(self.manifest_path(manifest), manifest.model_copy(update={"uses": uses}).model_dump())

    def claim(self, manifest: Manifest) -> None:
        """Record that the study at `manifest.source` uses this manifest."""
        if manifest.source:
            origin = origin_now(manifest.source, self.home, manifest.command, **manifest.stated)
            add_origin(self.manifest_path(manifest), origin)

    def add_sweep_ref(self, manifest: Manifest, ref: RunRef) -> None:
        """Each sweep job has a file of its own beside the manifest, so that agents need no lock."""
        name = digest(ref.model_dump(exclude={"pruned"}))
        write_json(self.manifest_path(manifest).with_suffix(".sweeps") / f"{name}.json", ref.model_dump())

    def sweep_refs(self, manifest: Manifest) -> list[RunRef]:
        uses = []
        for job in sorted(self.manifest_path(manifest).with_suffix(".sweeps").glob("*.json")):
            try:
                uses.append(RunRef.model_validate(read_json(job)))
            except ValueError:
                log.warning("%s is damaged, and is skipped. Running its sweep writes it again.", job)
        return uses

    def has_study(self, name: str) -> bool:
        return any((self.studies / checked_name(name)).glob("*.json"))

    def manifests(self, name: str, key: str = "*") -> list[Manifest]:
        """A study's manifests, with their sweep jobs, oldest first."""
        found = []
        for path in (self.studies / checked_name(name)).glob(f"{key}.*.json"):
            try:
                manifest = Manifest.model_validate(read_json(path))
                manifest.uses += self.sweep_refs(manifest)
            except ValueError:
                log.warning("%s is damaged, and is skipped. Running its study writes it again.", path)
            else:
                found.append(manifest)
        return sorted(found, key=lambda manifest: manifest.written)

    def own_manifests(self, manifest: Manifest) -> list[Manifest]:
        return self.manifests_of(manifest.name, manifest.source)

    def manifests_of(self, name: str, source: Path | None) -> list[Manifest]:
        """Those of this name, less those that only studies in other places use."""
        places = None, source and source.resolve()
        return [
            other
            for other in self.manifests(name)
            if any(
                origin.place(self.home) in places for origin in origins(self.manifest_path(other)).values()
            )
        ]


class Overlay(Store):
    """Reads what a store has, and writes what it lacks into `scratch`: for commands that only look."""

    offline = True

    def __init__(self, under: Store, scratch: str | Path) -> None:
        super().__init__(scratch)
        self.under, self.downloads, self.runs = under, under.downloads, under.runs

    def input(self, kind: str, key: str) -> Path:
        return path if (path := self.under.input(kind, key)).exists() else super().input(kind, key)

    def cached(self, topic: str, name: str) -> Path:
        return path if (path := self.under.cached(topic, name)).exists() else super().cached(topic, name)
