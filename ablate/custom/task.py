"""A user's own model as a task."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ablate.custom import datasets
from ablate.custom.lightning import checks, objects, trainer
from ablate.custom.settings import ModuleEntry, ModuleSettings, ModuleTrain
from ablate.errors import InputError, RunError, SettingError, about
from ablate.store.files import digest, write_bytes
from ablate.store.manifest import Dataset
from ablate.store.results import Job, Metric, Result, Scores, Test, Training
from ablate.study import paths
from ablate.study.file.json_schema import json_schema, partial, table
from ablate.study.file.schema import validate
from ablate.study.task import Loop, Prepared, Resolved, Schemas, Task
from ablate.tracking.trackers import untracked
from ablate.usercode import habits, modules
from ablate.usercode.files import NamedPath

VERSION = 1
"""Raised by hand when a change alters results."""
_REFERENCE = """\
## Your own model

A study that names a `module` takes these in place of a tagger's settings.

{}

Its datasets have these keys.

{}
"""


class CustomTask(Task):
    _datasets: list[Dataset] | None = None
    _fault: SettingError | None = None
    """What `check` found wrong with a dataset. `load` raises it, so that it gets that dataset's line."""

    @property
    def test(self) -> bool:
        return not self.spec or self.spec.evaluate == "test"

    @staticmethod
    def schemas() -> Schemas:
        settings, entry = (json_schema(schema, lenient=True) for schema in (ModuleSettings, ModuleEntry))
        return Schemas(
            _REFERENCE.format(table(ModuleSettings), table(ModuleEntry)), partial(settings), [entry]
        )

    def metric(self, settings: dict[str, Any]) -> Metric:
        metric = settings["metric"]
        return Metric(name=metric["name"], direction=metric["direction"], formula="mean")

    def resolve(self, name: str, base: dict[str, Any], own: dict[str, Any]) -> Resolved:
        settings = validate(ModuleSettings, paths.merge(base, own))
        used, metric = settings.model_dump(), settings.metric
        used["metric"].update(
            dev=metric.dev or f"val_{metric.name}", test=metric.test or f"test_{metric.name}"
        )
        with about("module"):
            module = modules.plain(settings.module)
        used["train"], used["trainer"] = trainer.settled(settings)
        # Runs that were stored before these keys existed have the same settings as new ones without them.
        used = {key: value for key, value in used.items() if value or key in ("options", "data", "train")}
        same = paths.flatten({"train": ModuleTrain().model_dump()}) | {"metric.test": used["metric"]["test"]}
        changed = {
            path: value for path, value in paths.flatten(used).items() if (path, value) not in same.items()
        }
        kept = set(paths.empty(own)) - set(paths.empty(used))
        warnings = [
            f"`{path}: {{}}` clears nothing: mappings are merged with those of `base` key by key."
            for path in sorted(kept)
        ]
        warnings += trainer.doubts(used)
        return Resolved(used, changed | {"module": module}, warnings=warnings)

    def restoring_gap(self, training: Training, job: Job, metric: Metric) -> str | None:
        if "16" in str(job.settings.get("trainer", {}).get("precision")):  # Any 16 bits round coarsely.
            job = job.model_copy(update={"settings": {"train": {"precision": "bfloat16"}}})
        return super().restoring_gap(training, job, metric)

    def in_bfloat16(self, settings: dict[str, Any]) -> bool:
        stated = settings.get("trainer", {}).get("precision", "")
        return str(stated).startswith("bf16") or super().in_bfloat16(settings)

    def uses(self, resolved: Resolved, path: str) -> bool:
        # An argument that the study leaves at its class's default can be varied too.
        return not path.startswith("metric.")

    def defaults(self, resolved: Resolved) -> dict[str, Any]:
        used = resolved.settings
        with untracked(self.store):
            left = modules.defaults(self.store, self._snapshot(used), used["module"], used["options"])
        return {f"options.{name}": value for name, value in left.items()}

    def dataset_code(self, dataset: Dataset) -> str | None:
        with suppress(RunError):
            return datasets.read(self.store, dataset.folds[0]["train"]).code
        return None

    def named(self, place: str, text: str) -> list[NamedPath]:
        if place.startswith("datasets.files."):
            return [NamedPath.at(self.folder, text, "corpus")]
        if place == "datasets" or re.fullmatch(r"(?!.*\.(options|data|trainer)\.).*\.module", place):
            return [NamedPath.of_class(self.folder, text, self.arguments, self.store.home)]
        return []

    def runs_user_code(self, job: Job) -> bool:
        return True

    def known_fault(self, result: Result) -> str | None:
        # Layers that `setup` made again need no look at the code: the dev score shows them.
        fault = self._habit(result) or super().known_fault(result)
        return fault or self.restoring_gap(result, result, result.metric)

    def unresumable(self, job: Job) -> str | None:
        return self._habit(job) or super().unresumable(job)

    def check(self, resolved: Resolved) -> None:
        settings = ModuleSettings.model_validate(resolved.settings)
        with about("module"):
            code = self._snapshot(resolved.settings)
        try:
            keys = [
                dataset.folds[0]["train"] for dataset in self.load(self.spec.datasets if self.spec else [])
            ]
        except SettingError as error:
            self._fault = error
            return
        # Remembered, since checking imports torch, which the rerun of a finished study should not wait for.
        passed = self.store.cache / "checked" / digest([VERSION, code, keys, resolved.changed, self.test])
        if passed.exists() or not modules.may_import():
            return
        with untracked(self.store), modules.scope():
            with about("module"):
                module = modules.load(self.store, code, settings.module)
                unless = ["configure_optimizers"] if settings.optimizer else []
                checks.check_hooks(module, "LightningModule", test=self.test, unless=unless)
            builder = objects.Builder(module, checks.package_of(module, "LightningModule"), dry=True)
            with about("options"):
                modules.check_arguments(module, settings.options, given=[])
                builder.arguments(settings.options, habits.instantiating(self.store, code, settings.module))
            trainer.check(settings, builder, test=self.test)
            validates = checks.overrides(module, "validation_step") and trainer.validates(settings)
            modules.arguments(self.store, code, settings.module)  # Remembered for `defaults`.
            for index, key in enumerate(keys):
                self._check_data(index, datasets.read(self.store, key), module, settings.data, validates)
        if not self._fault:
            write_bytes(passed, b"")

    def load(self, entries: Sequence[Any]) -> list[Dataset]:
        if self._fault:
            raise self._fault
        if self._datasets is None:
            self._datasets = datasets.load(entries, self.folder, self.store)
        return self._datasets

    def prepare(
        self,
        dataset: Dataset,
        fold: int | None,
        resolved: Resolved,
        seeds: Sequence[int],
        *,
        test: bool,
        dry: bool,
    ) -> Prepared:
        name = resolved.changed["module"]
        with about("module"):
            code = self._snapshot(resolved.settings)
        job = {
            "task": "custom",
            "family": "lightning",
            "version": VERSION,
            "settings": resolved.settings | {"module": name},
            "changed": resolved.changed,
            "inputs": {"module": code, "data": dataset.folds[0]["train"]},
        }
        scoring = Test(inputs={"logged": resolved.settings["metric"]["test"]}, version=VERSION)
        return Prepared(
            [Job(**job, seed=seed) for seed in seeds],
            scoring if test else None,
            {"code": f"{name} (digest {code})"},
        )

    def train(self, job: Job, loop: Loop) -> Training:
        from ablate.custom.lightning import training

        return training.train(job, self.store, loop)

    def score(self, job: Job, test: Test, device: str) -> Scores:
        from ablate.custom.lightning import training

        return training.test(job, self.store, test.inputs["logged"], device)

    def _habit(self, job: Job) -> str | None:
        classes = [(job.inputs["module"], job.settings["module"])]
        # A store may have lost its inputs. The next `run` copies them again.
        with suppress(OSError, ValueError, InputError, RunError):
            data = datasets.read(self.store, job.inputs["data"])
            classes.append((data.code, data.module))
        found = (habits.of(self.store, code, name) for code, name in classes)
        return next((habit for kinds in found for habit in kinds), None)

    def _snapshot(self, settings: dict[str, Any]) -> str:
        arguments = [settings["options"], settings["data"]]
        arguments += [settings.get(key) for key in ("trainer", "optimizer", "lr_scheduler")]
        return modules.snapshot(self.store, self.folder, settings["module"], arguments)

    def _check_data(
        self, index: int, stored: datasets.DataModule, module: type, shared: dict[str, Any], validates: bool
    ) -> None:
        own = stored.arguments(self.store)
        for name in shared.keys() & own.keys():
            raise SettingError(("data", name), "a dataset gives this argument too. Remove one.")
        try:
            data = modules.load(self.store, stored.code, stored.module)
            unless = [] if validates else ["val_dataloader"]
            checks.check_hooks(data, "LightningDataModule", test=self.test, unless=unless)
            checks.check_pair(module, data)
            modules.check_arguments(data, own | shared, given=[])
            builder = objects.Builder(data, checks.package_of(module, "LightningModule"), dry=True)
            builder.arguments(own | shared, habits.instantiating(self.store, stored.code, stored.module))
        except SettingError as error:
            if error.place and error.place[0] in shared:
                raise SettingError(("data", *error.place), error.problem) from None
            part = "files" if error.place and error.place[0] in stored.files else "options"
            self._fault = SettingError((index, part, *error.place), error.problem)
        except InputError as error:
            self._fault = SettingError((index, "module"), str(error))
