"""A command or a function as a task: the families `command` and `function` of `custom`."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ablate.custom.scripts import command_line, signatures
from ablate.custom.scripts.attempt import Attempt, test_scores
from ablate.custom.scripts.code import Finder
from ablate.custom.scripts.pinning import Covered, Pins
from ablate.custom.scripts.settings import STDOUT, ScriptEntry, ScriptSettings
from ablate.custom.settings import Measure
from ablate.errors import SettingError, about, first_few
from ablate.store.files import FORMAT, digest
from ablate.store.manifest import Dataset
from ablate.store.results import Job, Metric, Scores, Test, Training
from ablate.study import paths
from ablate.study.file.json_schema import json_schema, partial, table
from ablate.study.file.schema import validate
from ablate.study.task import Loop, Prepared, Resolved, Schemas, Task
from ablate.study.workspace import Host, Workspace
from ablate.usercode import sources
from ablate.usercode.files import NamedPath, OwnFile, files_at

VERSION = 1
"""Raised by hand when a change alters results."""
KIND = "script-data"
MAX_NAMED = 12
_WITH_SPLIT = re.compile(r"(val|valid|validation|dev|eval|test)[_/](.+)")
_OF_THE_SYSTEM = re.compile(r"/(usr|bin|dev|etc|proc)/|/tmp/?$|.*/bin/[^/.]+[\d.]*$")
_REFERENCE = """\
## A command or a function

A study that names a `command` or a `function` takes these.

{}

Its datasets, if it has any, have these keys.

{}
"""


@dataclass(frozen=True)
class Script(Resolved):
    stated: frozenset[str] = frozenset()
    """The paths of the settings that the variant, its factor or its search states."""


class ScriptTask(Task):
    launches = True

    @staticmethod
    def schemas() -> Schemas:
        settings, entry = (json_schema(schema, lenient=True) for schema in (ScriptSettings, ScriptEntry))
        return Schemas(
            _REFERENCE.format(table(ScriptSettings), table(ScriptEntry)), partial(settings), [entry]
        )

    @cached_property
    def _pins_by_store(self) -> dict[Path, Pins]:
        return {}

    @property
    def _pins(self) -> Pins:
        """A copy of the task that looks at the disk anew has a store, and so pins, of its own."""
        if self.store.home not in self._pins_by_store:
            python_path = self.spec.python_path if self.spec else []
            self._pins_by_store[self.store.home] = Pins(self.store, self.folder, python_path)
        return self._pins_by_store[self.store.home]

    def metric(self, settings: dict[str, Any]) -> Metric:
        metric = settings["metric"]
        return Metric(name=metric["name"], direction=metric["direction"], formula="mean")

    def resolve(self, name: str, base: dict[str, Any], own: dict[str, Any]) -> Resolved:
        if "module" in (written := paths.merge(base, own)):
            raise SettingError(
                ("module",), "a study runs modules, or commands and functions. Split it in two."
            )
        settings = validate(ScriptSettings, written)
        if (settings.command is None) == (settings.function is None):
            place = "function" if settings.function else "command"
            raise SettingError(
                (place,), "state either a `command` or a `function`, and set the other to null."
            )
        used, metric = settings.model_dump(exclude_defaults=True), settings.metric
        used["metric"] |= _names(metric)
        if used["metric"]["dev"] == used["metric"]["test"]:
            raise SettingError(
                ("metric",), "`dev` and `test` name one value. Report the two under different names."
            )
        changed = {path: value for path, value in paths.flatten(used).items() if path != "metric.test"}
        if settings.function:
            with about("function"):
                if not re.fullmatch(r".+:\s*[\w.]+\s*", settings.function):
                    raise SettingError(
                        (), f"found {settings.function!r}, but expected module:name, as in train:main."
                    )
                changed["function"] = "{}{}:{}".format(*sources.split(settings.function))
            changed.pop("style", None)
        else:
            changed["command"] = words = command_line.split(settings.command or "")
            if settings.results != [STDOUT] and "out" not in command_line.placeholders(words):
                raise SettingError(
                    ("command",), "it has no {out}, so it cannot write its `results` there. Add it."
                )
        return Script(used, changed, stated=frozenset(paths.flatten(own)))

    def check_written(self, data: dict[str, Any]) -> None:
        """Hydra takes `model=cnn model.width=8`, but here either option would replace the other."""
        written = paths.flatten(data)
        if "hydra" not in (str(value).lower() for path, value in written.items() if path.endswith(".style")):
            return
        names = {path: path.partition(".options.")[2] for path in written}
        groups = {name for path, name in names.items() if name and _names_a_group(written[path])}
        for path, name in names.items():
            for group in (group for group in groups if name.startswith(f"{group}.")):
                key = re.sub(r"\.(low|high|log|step)$", "", name) if ".space." in path else name
                raise SettingError(
                    tuple(path.split(".")),
                    f"the study also sets `{group}` as a whole, and one would replace the other. "
                    f"Write this key as `++{key}`, which Hydra reads the same.",
                )

    def uses(self, resolved: Resolved, path: str) -> bool:
        return not path.startswith("metric.")

    def check(self, resolved: Resolved) -> None:
        try:
            datasets = self.load(self.spec.datasets if self.spec else [])
        except SettingError:  # `load` raises it again, where it gets its dataset's line.
            return
        for dataset in datasets:
            self._plan(dataset, resolved, checking=True)

    def load(self, entries: Sequence[Any]) -> list[Dataset]:
        datasets: dict[str, Dataset] = {}
        for index, written in enumerate(entries or ["data"]):
            entry = validate(
                ScriptEntry, {"name": written} if isinstance(written, str) else written, (index,)
            )
            files, read = {}, list[Path]()
            for option, path in entry.files.items():
                with about(index, "files", option):
                    if option in entry.options:
                        raise SettingError((), "this option is in `options` too. Remove one.")
                    (finder := Finder(self.folder, self.store.home, [])).listed(path, follow=False)
                read += finder.found.files.values()
                files[path] = digest(
                    {name: self._pins.pin(file).digest for name, file in finder.found.files.items()}
                )
            options = entry.options | {
                option: os.path.expanduser(path) for option, path in entry.files.items()
            }
            record = {"format": FORMAT, "options": options, "files": files}
            key = self.store.put(KIND, json.dumps(record, sort_keys=True).encode())
            self._pins.data[key] = read
            if entry.name in datasets:
                raise SettingError((index,), f"another dataset is called '{entry.name}' too. Rename one.")
            for other in (other for other in datasets.values() if other.folds[0]["train"] == key):
                raise SettingError(
                    (index,),
                    f"nothing distinguishes it from '{other.name}', so their runs would be the same. Give "
                    f"each its own, as in `options: {{dataset: {entry.name}}}`.",
                )
            given = ", ".join(
                f"{path} = {value}" for path, value in command_line.leaves(entry.options).items()
            )
            datasets[entry.name] = Dataset(
                name=entry.name,
                folds=[dict.fromkeys(("train", "dev", "test"), key)],
                files={Path(path).name: key for path, key in files.items()},
                notes=[f"The script makes the splits, with {given}."] if given else [],
            )
        return list(datasets.values())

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
        covered, data = self._plan(dataset, resolved), dataset.folds[0]["train"]
        given = self._options(data)
        settings = resolved.settings | {"options": _without(resolved.settings.get("options", {}), given)}
        changed = {path: value for path, value in resolved.changed.items() if not path.startswith("options.")}
        family = "function" if "function" in changed else "command"
        own = paths.flatten({"options": settings["options"]})
        if family == "command":
            # False, null and no option at all may give the same arguments, and are then the same run.
            silent = command_line.left_out(
                changed["command"], settings["options"], changed.get("style", "flags")
            )
            own = {path: v for path, v in own.items() if path.removeprefix("options.") not in silent}
        job = {
            "task": "custom",
            "family": family,
            "version": VERSION,
            "settings": settings,
            "changed": changed | (own or paths.flatten({"options": {}})),
            "inputs": {"code": covered.key, "data": data},
        }
        self._pins.add_workspace(covered, data)
        bare = (
            "No source file of the command was found, so editing its code will not trigger new runs. List "
            "its files under `code`."
        )
        return Prepared(
            [Job(**job, seed=seed) for seed in seeds],
            Test(inputs={"logged": settings["metric"]["test"]}, version=VERSION) if test else None,
            {"code": self._coverage(family, covered, data)},
            [] if covered.found.files or covered.found.releases else [bare],
        )

    def workspace(self, job: Job) -> Workspace:
        return self._pins.workspaces[job.inputs["code"], job.inputs["data"]]

    def launch(self, job: Job, host: Host) -> tuple[Training, float]:
        options = _joined(job.settings["options"], self._options(job.inputs["data"]))
        attempt = Attempt(job, options, self.store.run(job.id), host)
        return attempt.run(), attempt.seconds

    def train(self, job: Job, loop: Loop) -> Training:
        raise TypeError("A script has its own loop: it is trained by `launch`.")

    def score(self, job: Job, test: Test, device: str) -> Scores:
        return test_scores(ScriptSettings.model_validate(job.settings), self.store.run(job.id))

    def read_files(self) -> list[OwnFile]:
        found = [covered.found for covered in self._pins.covered.values()]
        code = [
            OwnFile(
                path, "code", name.removeprefix("PYTHONPATH/") if name.startswith("PYTHONPATH/") else None
            )
            for one in found
            for name, path in one.files.items()
        ]
        named = (self.folder / name for one in found for name in one.uncovered)
        data = [file for path in named if path.exists() and path != self.folder for file in files_at(path)]
        data += [file for read in self._pins.data.values() for file in read]
        return [*code, *(OwnFile(path, "corpus") for path in data)]

    def named(self, place: str, text: str) -> list[NamedPath]:
        """Any word may be a path. A relative one stays as it is, since the script's code may hold more."""
        if not re.search(r"(^|\.)(command|function|options|files|code)(\.|$)", place):
            return []
        whole = os.path.exists(os.path.expanduser(text))
        words = re.findall(r"^~?/.+" if whole else r"(?<![\w.:/}*-])~?/[^\s'\",:;]+", text)
        found = [
            NamedPath.at(self.folder, word, "corpus") for word in words if not _OF_THE_SYSTEM.match(word)
        ]
        return [one for one in found if one.files]

    def _coverage(self, family: str, covered: Covered, data: str) -> str:
        found = covered.found
        names = first_few([*found.files, *found.releases], MAX_NAMED, "more files") or "no file"
        words = f"the run ids cover the {family}, its options and {names} (digest {covered.key})"
        read = {os.path.abspath(self.folder / path) for path in self._record(data)["files"]}
        if others := [name for name in found.uncovered if os.path.abspath(self.folder / name) not in read]:
            left_out = first_few(others, MAX_NAMED, "more files")
            words += f". They do not cover {left_out}: list under `code` any files that affect the results"
        return words

    def _record(self, data: str) -> dict[str, Any]:
        return dict(json.loads(self.store.get(KIND, data)))

    def _options(self, data: str) -> dict[str, Any]:
        return dict(self._record(data)["options"])

    def _plan(self, dataset: Dataset, resolved: Resolved, *, checking: bool = False) -> Covered:
        """Checks that the script can be given its options on this dataset, and finds its code."""
        assert isinstance(resolved, Script)
        settings, given = (
            ScriptSettings.model_validate(resolved.settings),
            self._options(dataset.folds[0]["train"]),
        )
        for path in sorted(resolved.stated & paths.flatten({"options": given}).keys()):
            raise SettingError(
                tuple(path.split(".")), f"the dataset '{dataset.name}' gives this option too. Remove one."
            )
        options, words = _joined(settings.options, given), resolved.changed.get("command", [])
        if words:
            command_line.check(words, options, settings.style)
        elif "seed" in options:
            raise SettingError(("options", "seed"), "the study's `seeds` give it. Remove it.")
        covered = self._pins.cover(settings, words, options)
        if checking and covered.function:
            signatures.check_function(
                covered.function, resolved.changed["function"].rpartition(":")[2], options
            )
        elif checking and words and "config" not in command_line.placeholders(words):
            left_out = command_line.left_out(words, options, settings.style)
            signatures.check_flags(covered.found.files.values(), command_line.leaves(options), left_out)
        return covered


def _names(metric: Measure) -> dict[str, str]:
    """The metric's name in tables and on each split. `eval_loss` is `loss`, with its name on dev."""
    names = {"dev": metric.dev or f"val_{metric.name}", "test": metric.test or f"test_{metric.name}"}
    if metric.dev or metric.test or not (said := _WITH_SPLIT.fullmatch(metric.name)):
        return names
    split, name = "test" if said[1] == "test" else "dev", said[2]
    return {"name": name, "dev": f"val_{name}", "test": f"test_{name}", split: metric.name}


def _names_a_group(value: Any) -> bool:
    """A text, or a factor's or a search's choices with one among them."""
    return any(isinstance(item, str) for item in (value if isinstance(value, list) else [value]))


def _joined(options: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    return dict(paths.merge({"options": options}, {"options": given})["options"])


def _without(options: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Less those that `given` replaces."""
    nested = {key for key, v in options.items() if isinstance(v, dict) and isinstance(given.get(key), dict)}
    kept = {key: value for key, value in options.items() if key not in given}
    return kept | {key: _without(options[key], given[key]) for key in sorted(nested)}
