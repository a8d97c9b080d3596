"""One study's runs as a folder that `wandb leet` opens. The viewer lists runs by their folders' names."""

import json
import re
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from ablate.engine.messages import title
from ablate.store.files import checked_name, digest, remove, write_bytes
from ablate.store.manifest import Manifest, RunRef
from ablate.store.store import Store
from ablate.study.file.wandb_spec import WandbSpec
from ablate.tracking.wandb import client
from ablate.tracking.wandb.curves import Curves, config_of, summary_of

MAX_SELECTED = 10
"""The viewer has as many colours."""


class View:
    """A run is rebuilt from the store, whichever study trained it and whether or not W&B was on.

    One that is in training, or has images, is a link to W&B's own log.
    """

    def __init__(self, store: Store, manifest: Manifest) -> None:
        self.store, self.manifest = store, manifest
        self.path = client.notes(store) / "views" / checked_name(manifest.name)
        self.entries: dict[str, tuple[RunRef, Path]] = {}
        """By the run's title."""

    def build(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.add_new()
        shown = {path for _, path in self.entries.values()}
        for path in self.path.glob("run-*"):
            if path not in shown:
                remove(path)
        if self.entries:
            self._select()

    def add_new(self) -> None:
        # By the run's id and its history's token, with which a W&B run's id starts. The latest stays.
        logs = {path.name.partition("run-")[2][16:40]: path for path in client.logged_folders(self.store, "")}
        for ref in self.manifest.uses:
            if title(ref) not in self.entries and (path := self._add(ref, logs)):
                self.entries[title(ref)] = ref, path

    def _add(self, ref: RunRef, logs: dict[str, Path]) -> Path | None:
        folder = self.store.run(ref.id)
        state = "done" if folder.done() and not ref.pruned else folder.state(ref)
        dated = folder.path / ("result.json" if folder.done() else "progress.json")
        if not dated.exists() or (folder.done() and folder.damaged(ref.test)):
            return None
        name = re.sub(r"[^\w .=+-]", "_", self._name(ref))
        name = (
            name
            if len(name.encode()) <= 120
            else f"{name.encode()[:110].decode(errors='ignore')} {ref.id[:8]}"
        )
        # The viewer passes over a folder that is named in another way.
        entry = (
            self.path / f"run-{time.strftime('%Y%m%d_%H%M%S', time.localtime(dated.stat().st_mtime))}-{name}"
        )
        log, stamp = entry / f"run-{name}.wandb", entry / "stamp"
        own = logs.get(ref.id + folder.history.token())
        # Another study may have scored it on a test split that this one must not see.
        unseen = {path.name for path in folder.path.glob("test-*")} - {f"test-{key}" for key in ref.scorings}
        if own and (state == "running" or (client.has_media(own) and not unseen)):
            with suppress(OSError, StopIteration):  # Windows may refuse a link.
                remove(entry)
                entry.mkdir()
                log.symlink_to(next(own.glob("*.wandb")))
                (entry / "files").symlink_to(own / "files")
                return entry
        sources = dated, folder.history.path, folder.step(ref.test) / "result.json"
        key = digest([ref.model_dump(), state, [path.stat().st_size for path in sources if path.exists()]])
        if not (stamp.exists() and stamp.read_text() == key):
            remove(entry)
            entry.mkdir()
            self._rebuild(ref, state, log)
            stamp.write_text(key)
        return entry

    def _name(self, ref: RunRef) -> str:
        alone = len(self.manifest.datasets) == 1
        return title(ref).removeprefix(f"{ref.dataset} " * alone)

    def _rebuild(self, ref: RunRef, state: str, log: Path) -> None:
        folder, metric = self.store.run(ref.id), self.manifest.metric.name
        result = folder.result(ref.test if folder.done(ref.test) else None) if folder.done() else None
        settings = result.settings if result else {"point": ref.point}
        with tempfile.TemporaryDirectory(dir=self.path, prefix=".") as scratch:
            run = client.start_run(
                self.store,
                WandbSpec(mode="offline"),
                digest(scratch),
                dir=scratch,
                name=title(ref),
                job_type=ref.kind,
                config=config_of(ref, self.manifest.name, settings),
            )
            curves = Curves(run, metric, by_step=folder.out.exists())
            for row in folder.history.with_curve((result or folder.progress()).curve, metric):
                curves.log(row)
            run.summary.update({"outcome": state, **(summary_of(result) if result else {})})
            written = Path(run.settings.sync_file)
            run.finish(exit_code=int(state in ("failed", "interrupted")))
            written.rename(log)

    def _select(self) -> None:
        """The final runs of the first dataset, seed by seed, so that each variant is drawn."""
        datasets = [dataset.name for dataset in self.manifest.datasets]
        ranked = sorted(
            self.entries.values(),
            key=lambda e: (e[0].kind != "final", datasets.index(e[0].dataset), e[0].seed),
        )
        first = ranked[0][0]
        alike = [path.name for ref, path in ranked if (ref.kind, ref.dataset) == (first.kind, first.dataset)]
        latest = max(path.name for _, path in ranked)
        chosen = {"selected_runs": alike[:MAX_SELECTED], "pinned_run": alike[0], "latest_run": latest}
        write_bytes(self.path / ".wandb-leet.json", json.dumps(chosen).encode())
