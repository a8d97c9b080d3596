"""A study's runs, read from the store into records that can be passed around."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ablate.report import wording
from ablate.report.reporter import Reporter
from ablate.report.result_set import ExtraScore, RunRecord
from ablate.store.files import read_json
from ablate.store.manifest import Manifest, RunRef
from ablate.store.results import Scores
from ablate.store.run_folder import RunFolder
from ablate.store.store import Store

MAX_REASON = 300
MEASURES = "measures.json"
"""Beside a packed result: the further metrics that its predictions gave."""
_FOLDERS = re.compile(
    r"""(?<=['"])(?:/|[A-Za-z]:\\)[^'"\n]*[/\\]"""  # In quotes, a path may hold spaces.
    r"""|(?<![\w:/.~])(?:~?/|[A-Za-z]:\\)(?:[^\s/\\'"]+[/\\])+"""
)
_SETTINGS = {"settings", "point", "space"}
_SENTENCES = {"warnings", "ignored", "notes", "caveats", "advice", "resources", "reason"}


def reason(text: str) -> str:
    """Why a run failed, as a short clause on one line."""
    text = " ".join(text.split())
    return (text[:MAX_REASON] + "…" if len(text) > MAX_REASON else text).rstrip(".")


def packed_measures(step: Path) -> dict[str, dict[str, ExtraScore]]:
    """As `Reporter.measure`."""
    try:
        splits = read_json(step / MEASURES)["splits"]
        return {
            split: {name: ExtraScore(**one) for name, one in own.items()} for split, own in splits.items()
        }
    except (FileNotFoundError, ValueError, KeyError):
        return {}


@dataclass(frozen=True)
class Collector:
    manifest: Manifest
    store: Store
    reporter: Reporter
    metrics: Sequence[str]
    """The further ones."""
    wrong: Callable[[RunRef, RunFolder], str | None]
    """Why a run must be left out."""
    damaged: Callable[[RunRef, RunFolder], Path | None]

    def pathless(self, text: str) -> str:
        """With files by base name."""
        return _FOLDERS.sub("", text.replace(str(self.store.home), "ABLATE_HOME"))

    def portable_manifest(self) -> Manifest:
        """A copy with no path and no time of writing. Files of one base name are numbered."""
        fields = self.manifest.model_dump(exclude={"written", "notes"})
        by_name: dict[str, set[str]] = defaultdict(set)

        def base_name(text: str) -> str:
            return self.pathless(text if " -" in text else wording.setting(text))

        def note(text: str, key: str) -> str:
            # A variant's own file is known by its base name already, and must still match its factor's value.
            if key in _SETTINGS and (key != "settings" or base_name(text) != text):
                by_name[base_name(text)].add(text)
            return text

        def clean(text: str, key: str) -> str:
            if key in _SENTENCES:
                return self.pathless(text)
            if (name := base_name(text)) == text or len(by_name[name]) < 2:
                return name
            return f"{name} ({sorted(by_name[name]).index(text) + 1})"

        _texts(fields, note)
        return Manifest(**_texts(fields, clean), notes=self.manifest.notes)

    def run(self, ref: RunRef) -> RunRecord:
        folder, metric = self.store.cached_run(ref.id), self.manifest.metric.name
        if ref.pruned:
            return RunRecord(state="pruned", seconds=folder.progress().seconds)
        if text := self.wrong(ref, folder):
            return RunRecord(state="wrong", reason=self._reason(text))
        if not folder.done(ref.test):
            if (text := folder.failure()) is None:
                return RunRecord(state="unfinished")
            return RunRecord(state="failed", reason=self._reason(text))
        try:
            result = folder.result(ref.test)
        except ValueError:
            text = f"its result.json is damaged; delete runs/{ref.id} and run again"
            return RunRecord(state="failed", reason=text)
        splits = {name: scores for name in ("dev", "test") if (scores := getattr(result, name))}
        if not all(math.isfinite(scores.values[metric]) for scores in splits.values()):
            return RunRecord(state="failed", reason=f"its {metric} is not a finite number")

        record = RunRecord(**{key: value for key, value in result if key in RunRecord.model_fields})
        record.warnings = list(map(self._reason, result.warnings))
        record.speed = folder.speed(ref.test)
        variants = self.manifest.variants if result.needs and ref.kind == "final" else []
        if any(variant.members for variant in variants if variant.name == ref.variant):
            record.seconds = self._members_seconds(result.needs)
        for name, key in ref.also_test.items():
            if folder.done(key) and not folder.damaged(key) and (other := folder.result(key).test):
                record.also_test[name] = other
        record.damaged = path.name if (path := self.damaged(ref, folder)) else ""
        measured = self.reporter.measure(self.store, ref, result, self.metrics) if self.metrics else {}
        if result.packed and self.metrics:
            for split, kept in packed_measures(folder.step(ref.test)).items():
                measured[split] = kept | measured.get(split, {})
        for split, scores in splits.items():
            found = {name: own for name, own in measured.get(split, {}).items() if name != metric}
            values = {name: own.value for name, own in found.items()} | scores.values
            scores.values = {name: value for name, value in values.items() if math.isfinite(value)}
            counted = {name: own for name, own in found.items() if own.counts}
            if counted and ref.kind == "final" and split == self.manifest.evaluate:
                record.measures[split] = counted
        if record.dev and ref.kind != "factor" and (ref.kind != "final" or self.manifest.evaluate != "dev"):
            record.dev = Scores(values=record.dev.values, unit=record.dev.unit)
        return record

    def _members_seconds(self, members: Sequence[str]) -> float | None:
        try:
            return sum(self.store.run(member).result().seconds for member in members)
        except (FileNotFoundError, ValueError):
            return None

    def _reason(self, text: str) -> str:
        return reason(self.pathless(text))


def _texts(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """`value`, with `change` called on each text of its settings and sentences, and on that key."""
    if isinstance(value, dict):
        return {
            name: _texts(inner, change, key or (name if name in _SETTINGS or name in _SENTENCES else ""))
            for name, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [_texts(inner, change, key) for inner in value]
    return change(value, key) if key and isinstance(value, str) else value
