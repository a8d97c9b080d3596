"""The part of a store that a pack holds: one manifest, its runs' scores, its searches and their code."""

import json
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ablate.api.designs import design_of
from ablate.api.packing.layout import PackLayout
from ablate.api.packing.recipe import with_texts
from ablate.api.packing.screening import Screen
from ablate.api.running import keeping_environment
from ablate.api.stored.faults import damaged, wrong
from ablate.report.collecting import MEASURES, packed_measures
from ablate.store.files import DIGEST_LENGTH, read_json, write_bytes, write_json
from ablate.store.manifest import Manifest, RunRef, by_run
from ablate.store.reachability import inputs_named_by
from ablate.store.results import Job
from ablate.store.store import Store
from ablate.study.design import Design
from ablate.study.file.loading import load
from ablate.study.plan import Plan
from ablate.usercode import equivalents, modules

_RECORDS = modules.KIND, equivalents.RECORDS, "script-data"
_SENTENCES = re.compile(r"(^|\.)(warnings|ignored|caveats|advice|reason|resources\.[^.]+|datasets\.notes)$")
_NAME = re.compile(rf"\b(?:[\w-]+-)?[0-9a-f]{{{DIGEST_LENGTH}}}\b")


class Excerpt:
    """Writes the small files into the store `target`."""

    def __init__(
        self,
        design: Design,
        manifest: Manifest,
        layout: PackLayout,
        screen: Screen,
        target: Store,
        keep_paths: bool,
    ) -> None:
        self.keep_paths = keep_paths
        self.design, self.layout, self.screen, self.target = design, layout, screen, target
        self.source, self.manifest = design.task.store, manifest.model_copy(deep=True)
        self.jobs: dict[str, Job] = {}
        """By a run's id here, its job in the pack, where the two differ."""
        self.renamed: dict[str, str] = {}
        """The same for the ids of runs and the names of searches."""
        self.large: dict[Path, Path] = {}
        """Further files, which are not copied, by their places in `target`."""
        self.finished = 0

    def write(self, file: str, *, corpora: bool) -> None:
        """`file` is the name of the study file in the pack."""
        if self.design.task.launches and self.layout.moved:
            self._rename()
        for run_id, refs in by_run(self.manifest.uses).items():
            self._write_run(run_id, {step for ref in refs for step in ref.scorings}, corpora)
        for ref in self.manifest.uses if self.design.spec.metrics else ():
            self._write_measures(ref)
        fields = self._cleaned(self.manifest.model_dump())
        key = design_of(load(self.layout.settings), self.target.home).key
        manifest = Manifest(**fields | {"key": key, "command": f"ablate run {file}"})
        self.target.save(manifest)
        for ref in (ref for ref in manifest.uses if ref.kind == "sweep"):
            self.target.add_sweep_ref(manifest, ref)
        if manifest.searches:
            self._write_searches()
        self._write_inputs(corpora)

    def _write_run(self, run_id: str, steps: set[str | None], corpora: bool) -> None:
        ours, theirs = self.source.run(run_id), self.target.run(self.renamed.get(run_id, run_id))
        if not ours.done():
            if reason := ours.failure():  # Its further lines are a script's output, or a traceback.
                theirs.fail(self.screen.clean(reason.partition("\n")[0].removesuffix(" Its output ends:")))
            if any(ref.pruned and ref.id == run_id for ref in self.manifest.uses):
                theirs.advance(ours.progress())
            return
        if wrong(self.source, ours) or ours.damaged() == ours.path / "result.json":
            return
        self.finished += 1
        for step in {None, *steps}:
            with suppress(FileNotFoundError, ValueError):
                fields = read_json(ours.step(step) / "result.json")
                if job := self.jobs.get(run_id):
                    fields |= job.model_dump() | {"id": job.id}
                fields["warnings"] = list(map(self.screen.clean, fields.get("warnings", [])))
                fields["settings"] = self._cleaned(fields["settings"])
                write_json(theirs.step(step) / "result.json", fields | {"files": {}, "packed": True})
                if corpora and not damaged(self.source, ours, step):
                    self.large |= {
                        theirs.step(step) / p.name: p for p in ours.step(step).glob("*.predictions.*")
                    }
        if ours.progress().curve:
            theirs.advance(ours.progress())

    def _write_measures(self, ref: RunRef) -> None:
        ours, theirs = self.source.run(ref.id), self.target.run(self.renamed.get(ref.id, ref.id))
        if (reporter := self.design.task.reporter()) and theirs.done(ref.test):
            names, found = (
                [metric.name for metric in self.design.spec.metrics],
                packed_measures(ours.step(ref.test)),
            )
            for split, own in reporter.measure(self.source, ref, ours.result(ref.test), names).items():
                found[split] = found.get(split, {}) | own
            splits = {
                split: {name: one.model_dump() for name, one in own.items()} for split, own in found.items()
            }
            write_json(theirs.step(ref.test) / MEASURES, {"splits": splits})

    def _write_searches(self) -> None:
        import optuna

        from ablate.search.journal import journal_path, open_storage, read_storage

        ours, theirs = read_storage(self.source), open_storage(self.target)
        for name in {search.name for search in self.manifest.searches} & {*optuna.get_all_study_names(ours)}:
            optuna.copy_study(from_study_name=name, from_storage=ours, to_storage=theirs)
        entries = map(json.loads, (path := journal_path(self.target)).read_bytes().splitlines())
        write_bytes(path, "".join(json.dumps(self._cleaned(entry)) + "\n" for entry in entries).encode())
        path.with_suffix(".lock").unlink(missing_ok=True)

    def _write_inputs(self, corpora: bool) -> None:
        records = [*self.target.studies.glob("*/*.json"), *self.target.runs.rglob("result.json")]
        for path in inputs_named_by(self.source, records):
            target = self.target.input(kind := path.parent.name, path.name)
            files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
            if kind in _RECORDS and not target.exists():
                # An earlier version of the code, which its owner can no longer mend, stays behind.
                contents = {file: file.read_bytes() for file in files if "__pycache__" not in file.parts}
                if not any(map(self.screen.secret, contents.values())) and not (
                    any(map(self.screen.path, contents.values())) and not self.keep_paths
                ):
                    for file, content in contents.items():
                        write_bytes(target / file.relative_to(path), content)
            elif corpora and kind in ("splits", "parses"):
                self.large |= {target / file.relative_to(path): file for file in files}
            # With these, the study's large inputs are checked against its runs before anything is indexed.
            for topic in self.design.task.indexed.values():
                for answer in (self.source.cache / topic).glob("*.json") if kind == topic else ():
                    if path.name in answer.read_text("utf-8"):
                        write_bytes(self.target.cache / topic / answer.name, answer.read_bytes())

    def _cleaned(self, fields: Any) -> Any:
        def change(place: str, text: str) -> str:
            if _SENTENCES.search(place):
                return self.screen.clean(text.partition("\n")[0] if place.endswith("reason") else text)
            if "distributions." in place:  # Optuna keeps them as JSON in a text.
                return json.dumps(self._cleaned(json.loads(text)))
            text = self.layout.moved.get(text, text)
            return _NAME.sub(lambda found: self.renamed.get(found[0], found[0]), text)

        return with_texts(fields, change)

    def _rename(self) -> None:
        """A script's paths enter its runs' ids. Plan the study as it will lie, to learn the ids there."""
        stage, path = self.target.home.parent, list(sys.path)
        (stage / self.layout.inner).mkdir(parents=True, exist_ok=True)
        for name, file in self.layout.files.items():
            assert isinstance(file.content, Path)
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            if file.role == "code":
                shutil.copy(file.content, stage / name)
            else:
                (stage / name).symlink_to(file.content)
        try:
            with modules.unimported(), keeping_environment():
                here = Plan(self.design, dry=True)
                os.environ.pop("PYTHONPATH", None)
                study = load(self.layout.data | {"folder": str(stage / self.layout.inner)})
                self._match(here, Plan(design_of(study, self.target.home), dry=True))
        finally:
            sys.path[:] = path
        shutil.rmtree(self.target.cache, ignore_errors=True)

    def _match(self, here: Plan, there: Plan) -> None:
        cells = {
            (a.dataset.name, a.variant): (a, b) for a, b in zip(here.cells(), there.cells(), strict=True)
        }
        for ref in self.manifest.uses:
            ours, theirs = cells[ref.dataset, ref.variant]
            # A run of other code or data than is on disk keeps its id, and so is not found there either.
            if ref.kind != "needed" and here.runs(ours, ref.kind, ref.point, [ref.seed])[0].job.id == ref.id:
                self.jobs[ref.id] = there.runs(theirs, ref.kind, self._cleaned(ref.point), [ref.seed])[0].job
        self.renamed = {run_id: job.id for run_id, job in self.jobs.items()}
        for search in self.manifest.searches:
            from ablate.search.searcher import Searcher

            ours, theirs = cells[search.dataset, search.variant]
            self.renamed[Searcher(here, ours).name] = Searcher(there, theirs).name
        if self.jobs.keys() == by_run(self.manifest.uses).keys():
            planned = there.manifest()
            self.manifest.inputs, self.manifest.datasets = planned.inputs, planned.datasets
            for variant, new in zip(self.manifest.variants, planned.variants, strict=True):
                variant.resources = new.resources
