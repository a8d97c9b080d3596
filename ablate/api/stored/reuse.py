"""Scores from earlier reports, in place of runs that the store lacks: `ablate run --reuse`."""

from collections.abc import Sequence
from pathlib import Path

from ablate.errors import InputError
from ablate.report.result_set import ResultSet, RunRecord, file_of
from ablate.store.manifest import RunRef
from ablate.study.design import Design
from ablate.study.plan import Planned


class Reused:
    """A run's id is a digest of its settings, inputs and seed, so an equal id is the same run."""

    def __init__(self, reports: Sequence[Path], design: Design) -> None:
        if design.spaces or design.looks:
            raise InputError(
                "--reuse cannot continue a search or `seeds: {min, max}`, which decide from the store. "
                "Bring the runs with `ablate merge`."
            )
        self.reports = {path: _finished(ResultSet.read(file_of(path))) for path in reports}
        self.records = {key: run for runs in self.reports.values() for key, run in runs.items()}

    def check(self, runs: Sequence[Planned]) -> None:
        wanted = {_key(run.ref) for run in runs}
        for path, held in self.reports.items():
            if wanted.isdisjoint(held):
                raise InputError(
                    f"--reuse {path}: it has none of this study's runs. Their settings, data, code or "
                    "`evaluate` differ."
                )

    def rest(self, runs: Sequence[Planned]) -> list[Planned]:
        """The runs that no report has, with those whose weights they need."""
        needs = {run.ref.id: run.job.needs for run in runs}
        needed = [need for run in runs if _key(run.ref) not in self.records for need in run.job.needs]
        for run_id in needed:  # It grows: a vote may need refits, which need runs in turn.
            needed += needs.get(run_id, ())
        kept = set(needed)
        return [run for run in runs if _key(run.ref) not in self.records or run.ref.id in kept]

    def fill(self, results: ResultSet) -> None:
        """Where the store has a run too, its own is used."""
        taken = set()
        for at, ref in enumerate(results.manifest.uses):
            if results.runs[at].state != "done" and (record := self.records.get(_key(ref))):
                results.runs[at] = record
                taken.add(ref.id)
        if taken:
            results.doubts.append(
                f"Runs whose scores come from an earlier report, and not from the store: {len(taken):,}."
            )


def _finished(results: ResultSet) -> dict[tuple[object, ...], RunRecord]:
    pairs = zip(results.manifest.uses, results.runs, strict=True)
    return {_key(ref): run for ref, run in pairs if run.state == "done"}


def _key(ref: RunRef) -> tuple[object, ...]:
    """What a record keeps of a run depends on its kind, and on the splits that it was scored on."""
    return ref.id, ref.kind, ref.test, *ref.also_test.items()
