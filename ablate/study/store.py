"""`ABLATE_HOME`: the record of all inputs, runs and studies."""

import logging
import os
import re
import time
from pathlib import Path

from ablate.study.errors import InputError, RunError
from ablate.study.files import digest, read_json, write_bytes, write_json
from ablate.study.manifest import Manifest, Use
from ablate.study.run_folder import RunFolder

log = logging.getLogger(__name__)


class Store:
    def __init__(self, home: str | Path | None = None) -> None:
        self.home = Path(os.path.abspath(os.path.expanduser(home or os.environ.get("ABLATE_HOME") or "data")))
        self.downloads = self.home / "downloads"
        self.cache = self.home / "cache"
        """Only saves time: anything in it may be deleted."""
        self.inputs = self.home / "inputs"
        self.runs = self.home / "runs"
        self.studies = self.home / "studies"
        self.optuna = self.home / "optuna"

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.runs / _checked(run_id))

    def input(self, kind: str, key: str) -> Path:
        """Where the input (a file or a folder) of this kind and digest lies."""
        return self.inputs / kind / _checked(key)

    def put(self, kind: str, content: bytes) -> str:
        """Copy an input into the store, and give its digest."""
        key = digest(content)
        path = self.input(kind, key)
        if path.exists():
            if path.read_bytes() == content:
                return key
            log.warning("%s was damaged, and is written again.", path)
        write_bytes(path, content)
        return key

    def get(self, kind: str, key: str) -> bytes:
        path = self.input(kind, key)
        if not path.exists() or digest(content := path.read_bytes()) != key:
            raise RunError(f"{path} is missing or damaged. Run the study again to restore it.")
        return content

    def manifest_path(self, manifest: Manifest) -> Path:
        return self.studies / _checked(manifest.name) / f"{manifest.key}.{manifest.inputs}.json"

    def save(self, manifest: Manifest) -> None:
        manifest.written = time.time()
        uses = [use for use in manifest.uses if use.kind != "sweep"]
        write_json(self.manifest_path(manifest), manifest.model_copy(update={"uses": uses}).model_dump())

    def add_sweep_use(self, manifest: Manifest, use: Use) -> None:
        """Each sweep job has a file of its own beside the manifest, so that agents need no lock."""
        name = digest(use.model_dump(exclude={"pruned"}))
        write_json(self.manifest_path(manifest).with_suffix(".sweeps") / f"{name}.json", use.model_dump())

    def sweep_uses(self, manifest: Manifest) -> list[Use]:
        jobs = sorted(self.manifest_path(manifest).with_suffix(".sweeps").glob("*.json"))
        return [Use.model_validate(read_json(job)) for job in jobs]

    def has_study(self, name: str) -> bool:
        return any((self.studies / _checked(name)).glob("*.json"))

    def manifests(self, name: str, key: str = "*") -> list[Manifest]:
        """A study's manifests, with their sweep jobs, oldest first."""
        found = []
        for path in (self.studies / _checked(name)).glob(f"{key}.*.json"):
            try:
                manifest = Manifest.model_validate(read_json(path))
                manifest.uses += self.sweep_uses(manifest)
            except ValueError:
                log.warning("%s is damaged, and is passed over. Running its study writes it again.", path)
            else:
                found.append(manifest)
        return sorted(found, key=lambda manifest: manifest.written)


def _checked(name: str) -> str:
    if name.startswith(".") or not name or re.search(r"[/\\\0]", name):
        raise InputError(f"{name!r} cannot name anything in the store.")
    return name
