"""How the code and inputs on disk differ from those of stored runs. Only looks: see `Overlay`."""

import copy
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ablate.errors import InputError, RunError, SettingError, first_few
from ablate.store.files import digest, read_json
from ablate.store.manifest import Dataset, Manifest, RunRef
from ablate.store.store import Overlay
from ablate.study import derived
from ablate.study.design import Design
from ablate.study.task import Prepared
from ablate.usercode import equivalents, modules

MAX_NAMED = 6
_UNREADABLE = (InputError, RunError, SettingError, OSError)


@dataclass
class Drift:
    changed: list[str] = field(default_factory=list)
    """What differs, as noun phrases."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """What could not be compared, and why."""


@contextmanager
def on_disk(design: Design) -> Iterator["Disk"]:
    with tempfile.TemporaryDirectory() as scratch, modules.unimported():
        yield Disk(design, scratch)


class Disk:
    def __init__(self, design: Design, scratch: str) -> None:
        self.design, self.task = design, copy.deepcopy(design.task)
        self.task.store = self.store = Overlay(design.task.store, scratch)
        self._prepared: dict[str, Prepared | None] = {}

    def compare(self, manifest: Manifest) -> Drift:
        drift = Drift()
        stored = {dataset.name: dataset for dataset in manifest.datasets}
        for entry, now in self._datasets:
            if isinstance(now, str):
                drift.unchecked[entry] = now
            elif now.name in stored and not self._same_folds(stored[now.name], now):
                drift.changed += self._dataset_changes(stored[now.name], now)
            elif now.name in stored:
                old = {further.name: further.folds for further in stored[now.name].also_test}
                drift.changed += [
                    f"the test set {further.name}"
                    for further in now.also_test
                    if old.get(further.name, further.folds) != further.folds
                ]
        renewed = False
        # On the stored splits, so that code is checked on a machine that lacks the corpus.
        for ref in self._telling(manifest):
            try:
                prepared = self._prepare(stored[ref.dataset], ref)
            except _UNREADABLE as error:
                drift.unchecked[f"the inputs of '{ref.variant}'"] = _why(error)
                continue
            before = self._inputs(ref)
            if not prepared:
                # The cache knows another source for what the run read, or it knows nothing.
                known = [role for role in self.task.indexed if before.get(role) in self._answers]
                words = " or ".join(self.task.roles[role] for role in known or self.task.indexed)
                what = f"{words} of '{ref.variant}'"
                if known and len(known) == len(before.keys() & set(self.task.indexed)):
                    drift.changed.append(what)
                else:
                    drift.unchecked[f"the inputs of '{ref.variant}'"] = f"the cache has no digest of {what}"
            elif job := next((job for job in prepared.jobs if job.seed == ref.seed), None):
                inputs = job.inputs | (prepared.test.inputs if prepared.test else {})
                for role in sorted(inputs.keys() & before.keys()):
                    if not equivalents.same(self.store, before[role], inputs[role]):
                        drift.changed += self._input_changes(ref, role, before[role], inputs[role])
                renewed |= (prepared.test and prepared.test.key) != ref.test
                renewed |= all(spelt.id != ref.id for spelt in equivalents.spellings(self.store, job))
            elif manifest.key == self.design.key:
                drift.changed.append(f"the prediction files of '{ref.variant}'")
        if renewed and manifest.key == self.design.key and not drift.changed:
            drift.changed.append(
                "the runs' ids, which cover code, inputs and the versions of ablate's models"
            )
        drift.changed = list(dict.fromkeys(drift.changed))
        return drift

    @cached_property
    def _datasets(self) -> list[tuple[str, Dataset | str]]:
        """Each entry in words, with its dataset or why it cannot be read. Each is loaded by itself."""
        entries, found = self.design.spec.datasets, list[tuple[str, Dataset | str]]()
        for number, entry in enumerate(entries, 1):
            name = entry if isinstance(entry, str) else entry.get("name") if isinstance(entry, dict) else None
            words = f"the dataset {name or number}" if name or len(entries) > 1 else "the dataset"
            try:
                found += [(words, dataset) for dataset in copy.copy(self.task).load([entry])]
            except _UNREADABLE as error:
                found.append((words, _why(error)))
        return found

    def _telling(self, manifest: Manifest) -> list[RunRef]:
        """One use of each set of inputs, finished if one is. Seeds and numeric settings name no file."""
        uses: dict[str, RunRef] = {}
        for ref in manifest.uses:
            # A final run's id covers the runs that it needs.
            if ref.kind != "needed" and (resolved := self.design.untuned.get(ref.variant)):
                named = {
                    path: value for path, value in ref.point.items() if not isinstance(value, int | float)
                }
                key = digest(
                    [ref.dataset, ref.fold, ref.variant, ref.test, named, resolved.external and ref.seed]
                )
                if key not in uses or not self.store.run(uses[key].id).done(ref.test):
                    uses[key] = ref
        return list(uses.values())

    def _prepare(self, dataset: Dataset, ref: RunRef) -> Prepared | None:
        key = digest([dataset.splits(ref.fold), ref.model_dump(exclude={"id"})])
        if key not in self._prepared:
            how = {"final": ref.kind == "final", "test": bool(ref.test), "dry": True}
            self._prepared[key] = derived.prepare(
                self.design, self.task, dataset, ref.fold, ref.variant, ref.point, [ref.seed], **how
            )
        return self._prepared[key]

    def _inputs(self, ref: RunRef) -> dict[str, str]:
        for step in ref.test, None:
            with suppress(FileNotFoundError, ValueError):
                result = self.store.run(ref.id).result(step)
                return result.inputs | result.test_inputs
        return {}

    @cached_property
    def _answers(self) -> list[Any]:
        answers = []
        for topic in self.task.indexed.values():
            for path in (self.store.under.cache / topic).glob("*.json"):
                with suppress(OSError, ValueError, KeyError):
                    answers.append(read_json(path)["answer"])
        return answers

    def _same_folds(self, old: Dataset, new: Dataset) -> bool:
        return [fold.keys() for fold in old.folds] == [fold.keys() for fold in new.folds] and all(
            equivalents.same(self.store, before[split], now[split])
            for before, now in zip(old.folds, new.folds, strict=True)
            for split in now
        )

    def _dataset_changes(self, old: Dataset, new: Dataset) -> list[str]:
        files = _differing(old.files, new.files)
        found = [f"the dataset {new.name} ({first_few(files, MAX_NAMED)})"] if files else []
        if (before := self.task.dataset_code(old)) and (now := self.task.dataset_code(new)):
            found += self._code_changes(before, now)
        return found or [f"the splits of the dataset {new.name}"]

    def _input_changes(self, ref: RunRef, role: str, old: str, new: str) -> list[str]:
        if self.store.input(modules.KIND, new).exists():
            return self._code_changes(old, new)
        words = next(
            (words for part, words in self.task.roles.items() if part in role), f"the input '{role}'"
        )
        return [f"{words} of '{ref.variant}'"]

    def _code_changes(self, old: str, new: str) -> list[str]:
        if equivalents.same(self.store, old, new):
            return []
        before, now = (_sources(self.store.input(modules.KIND, key)) for key in (old, new))
        files = equivalents.differing(self.store, old, new) or _differing(before, now)
        if not files:
            return ["the version of a package that holds your code"]
        named = first_few(files, MAX_NAMED)
        if before.items() <= now.items():
            return [f"the code, as their ids do not cover {named}"]
        return [f"the code in {named}"]


def _sources(folder: Path) -> dict[str, str]:
    ours = folder / "index.json", folder / modules.NORMALIZED
    files = [path for path in folder.rglob("*") if path.is_file() and path not in ours]
    return {path.relative_to(folder).as_posix(): digest(path.read_bytes()) for path in files}


def _differing(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return sorted(name for name in old | new if old.get(name) != new.get(name))


def _why(error: Exception) -> str:
    """Its first sentence: the advice that follows is for one who wants to train."""
    text = error.problem if isinstance(error, SettingError) else str(error)
    return text.strip().partition("\n")[0].partition(". ")[0].rstrip(".")
