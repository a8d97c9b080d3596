"""One run's folder. A `result.json` in place marks a step done; a held lock, running."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from ablate.store.files import checked_name, cut_archive, read_json, remove, write_json
from ablate.store.history import History
from ablate.store.manifest import RunRef
from ablate.store.results import Progress, Result, Speed

State = Literal["planned", "running", "interrupted", "done", "pruned", "failed"]
Record = tuple[Result, dict[str, int]]
"""A `result.json`: the result, and the size of each file that its step left."""
BOOKKEEPING = {
    "result.json",
    "progress.json",
    "failure.json",
    "job.json",
    "speed.json",
    "history.jsonl",
    "last.ckpt",
    "run.log",
    "lock",
}
"""The files that are not a step's product: they may change or go after it is done."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        """All that resuming needs. A finished run keeps only `weights`."""
        return self.path / "last.ckpt"

    @property
    def weights(self) -> Path:
        return self.path / "weights.ckpt"

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    @property
    def history(self) -> History:
        return History(self.path / "history.jsonl")

    @property
    def out(self) -> Path:
        """A script's own files. Nothing in it is needed once the run is done."""
        return self.path / "out"

    def step(self, test: str | None = None) -> Path:
        """The folder of the training or, given its key, of a scoring on test."""
        return self.path / checked_name(f"test-{test}") if test else self.path

    def done(self, test: str | None = None) -> bool:
        return (self.step(test) / "result.json").exists()

    def complete(self, ref: RunRef) -> bool:
        """Whether it is trained, and has every scoring that this use asks for."""
        return all(map(self.done, ref.scorings))

    def result(self, test: str | None = None) -> Result:
        return self._record(test)[0]

    def _record(self, test: str | None) -> Record:
        fields = read_json(self.step(test) / "result.json")
        return Result.model_validate(fields), fields.get("files", {})

    def packed(self) -> bool:
        """Whether it came in a pack, which holds scores and no weights."""
        try:
            return bool(read_json(self.path / "result.json").get("packed"))
        except (FileNotFoundError, ValueError):
            return False

    def damaged(self, test: str | None = None) -> Path | None:
        """The first file of a finished run that is missing, cut short or unreadable, if there is one."""
        any_done = False
        for step in dict.fromkeys([None, test]):
            try:
                _, sizes = self._record(step)
            except FileNotFoundError:
                continue
            except ValueError:
                return self.step(step) / "result.json"
            for name, size in sizes.items():
                if not (path := self.step(step) / checked_name(name)).is_file() or path.stat().st_size < size:
                    return path
            if not any_done and cut_archive(self.weights):
                return self.weights
            any_done = True
        return None

    def forget_training(self) -> None:
        """Its scores go too, and first: on a GPU, training again gives other weights."""
        epochs = self.path / "progress.json", self.history.path, self.checkpoint
        for path in *self.path.glob("test-*"), *epochs, self.path / "result.json", self.weights, self.out:
            remove(path)

    def finish(self, result: Result, test: str | None = None) -> None:
        """Records the sizes of the files that the step left, by which `damaged` finds a cut or a loss."""
        left = [path for path in self.step(test).glob("[!.]*") if path.name not in BOOKKEEPING]
        files = {path.name: path.stat().st_size for path in sorted(left) if path.is_file()}
        write_json(self.step(test) / "result.json", {"id": result.id, **result.model_dump(), "files": files})
        (self.path / "job.json").unlink(missing_ok=True)

    def progress(self) -> Progress:
        try:
            return Progress.model_validate(read_json(self.path / "progress.json"))
        except (FileNotFoundError, ValueError):
            return Progress()

    def epochs(self) -> int:
        """How many are finished. Quicker than `progress`, for a status of thousands of runs."""
        try:
            progress = read_json(self.path / "progress.json")
            return progress.get("epochs") or len(progress["curve"])
        except (FileNotFoundError, ValueError):
            return 0

    def advance(self, progress: Progress) -> None:
        write_json(self.path / "progress.json", progress.model_dump())

    def speed(self, test: str | None = None) -> Speed | None:
        try:
            return Speed.model_validate(read_json(self.step(test) / "speed.json"))
        except (FileNotFoundError, ValueError):
            return None

    def keep_speed(self, speed: Speed, test: str | None = None) -> None:
        write_json(self.step(test) / "speed.json", speed.model_dump())

    def failure(self) -> str | None:
        """Why the last attempt failed, if it did."""
        try:
            return read_json(self.path / "failure.json")["reason"]
        except (FileNotFoundError, ValueError):
            return None

    def fail(self, reason: str) -> None:
        write_json(self.path / "failure.json", {"reason": reason})

    def forget_failure(self) -> None:
        (self.path / "failure.json").unlink(missing_ok=True)

    def lock(self) -> FileLock:
        return FileLock(self.path / "lock")

    def locked(self) -> bool:
        if not (self.path / "lock").exists():
            return False
        try:
            with self.lock().acquire(blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # A read-only copy of a store: nothing runs in it.
            return False

    def state(self, ref: RunRef) -> State:
        if ref.pruned:
            return "pruned"
        if self.complete(ref):
            return "done"
        if self.locked():
            return "running"
        if self.failure() is not None:
            return "failed"
        return "interrupted" if self.log.exists() and not self.done() else "planned"


@dataclass(frozen=True)
class CachedRunFolder(RunFolder):
    """Reads each result once, for one pass of checks. It does not see a later change to that file."""

    _records: dict[str | None, Record] = field(default_factory=dict, compare=False, repr=False)

    def _record(self, test: str | None) -> Record:
        if test not in self._records:
            self._records[test] = super()._record(test)
        return self._records[test]
