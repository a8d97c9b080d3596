"""From a study file and `--set` to a checked study that can say where a fault stands."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ablate.errors import InputError, Place, SettingError, suggest
from ablate.study import paths
from ablate.study.schema import validate
from ablate.study.spec import Spec, VariantSpec
from ablate.study.tables import check_names
from ablate.study.variants import all_variants
from ablate.study.yaml_file import MAX_DEPTH, SettingsFile, parse_yaml, read_yaml


@dataclass
class Study(SettingsFile):
    """A study, checked against its schema. Its task checks the settings."""

    data: dict[str, Any]
    """As written, with the overrides laid over it."""
    folder: Path
    """What its file names are relative to."""
    path: Path | None = None
    overrides: dict[Place, str] = field(default_factory=dict)
    """Each `--set`, by the place that it changed."""
    lines: dict[Place, int] = field(default_factory=dict, repr=False)

    @cached_property
    def spec(self) -> Spec:
        with self.locating():
            return validate(Spec, self.data)

    @cached_property
    def variants(self) -> dict[str, VariantSpec]:
        """All rows of the table, the baselines among them."""
        spec = self.spec
        with self.locating():
            variants = all_variants(spec)
            check_names(spec.tables, "variants", variants)
        return variants

    @property
    def source(self) -> Path:
        """What tells it from other studies of its name: its file or, if it has none, its folder."""
        return (self.folder / (self.path.name if self.path else "")).resolve()

    @property
    def command(self) -> str:
        """What reproduces it. A path that leads out of the working folder shows only its base name."""
        path = self.path or Path(f"{self.spec.name}.yaml")
        if path.is_relative_to(Path.cwd()):
            path = path.relative_to(Path.cwd())
        words = ["ablate", "run", _inside(str(path))]
        for place, override in self.overrides.items():
            if place[0] != "wandb":
                words += ["--set", _inside(override)]
        return shlex.join(words)

    @contextmanager
    def locating_variant(self, name: str) -> Iterator[None]:
        """As `locating`, for a fault in a variant's settings, which may stand in `base`."""
        try:
            yield
        except SettingError as error:
            inherited = _holds(self.spec.base, error.place) and not _holds(
                self.variants[name].settings, error.place
            )
            prefix: Place = ("base",) if inherited else ("variants", name)
            if name in self.spec.baselines and name not in self.spec.variants and not inherited:
                raise self.fault(("baselines", self.spec.baselines.index(name)), error.problem) from None
            raise self.fault((*prefix, *error.place), error.problem) from None

    def _origin(self, keys: Place) -> str:
        for changed, override in reversed(self.overrides.items()):
            if keys and tuple(map(str, keys[: len(changed)])) == changed[: len(keys)]:
                return f", --set {override}"
        return super()._origin(keys)


def load(source: str | Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> Study:
    """A study from a file, or from the same data in a dictionary. An override is `PATH=VALUE`."""
    if isinstance(source, Mapping):
        study = Study(dict(source), Path.cwd())
    else:
        path = Path(source)
        data, lines = read_yaml(path)
        if not isinstance(data, dict):
            raise InputError(
                f"{path}: expected a study, with `datasets:` and `variants:`. See `ablate init`."
            )
        if {"method", "parameters"} <= data.keys():
            raise InputError(f"{path}: this is a W&B sweep file, not a study. Use `ablate sweep run {path}`.")
        study = Study(data, path.absolute().parent, path, lines=lines)
    for override in overrides:
        _override(study, override)
    stated = {key: value for key, value in study.data.items() if value is not None}
    study.data = {"name": study.path.stem if study.path else "study", **stated}
    for key, value in stated.items():
        near = suggest(key, Spec.model_fields, cutoff=0.7)
        if key not in Spec.model_fields and isinstance(value, Mapping) and not near.startswith("Did"):
            raise study.fault((key,), f"unknown key. Put settings under `base:`. {near}")
    study.variants  # noqa: B018 (checks the study)
    return study


def _override(study: Study, override: str) -> None:
    path, equals, text = override.partition("=")
    place = tuple(path.strip().split("."))
    if not equals or not all(place) or len(place) > MAX_DEPTH:
        raise InputError(f"--set {override}: expected PATH=VALUE, as in seeds=3 or train.lr=1e-3.")
    value = text if place in (("name",), ("notes",)) else parse_yaml(text, f"--set {override}")[0]
    if place[0] not in Spec.model_fields:
        fix = suggest(place[0], Spec.model_fields, cutoff=0.8)
        if fix.startswith("Did"):
            raise InputError(f"--set {override}: unknown key. {fix}")
        place = ("base", *place)
    # A path typed on the command line is completed from the working folder, not from the study's.
    # A bare word is no path: `evaluate=dev` means the same beside a file named `dev`.
    like_a_path = isinstance(value, str) and len(place) > 1 and re.search(r"[./\\]", value)
    if like_a_path and os.path.exists(value) and not os.path.exists(study.folder / value):
        value = os.path.relpath(os.path.realpath(value), study.folder.resolve())
    if place[0] == "datasets" and len(place) > 1:
        study.data = {**study.data, "datasets": _as_entries(study.data.get("datasets"), place[1])}
    try:
        study.data = _replaced(study.data, place, value)
    except IndexError as error:
        raise InputError(f"--set {override}: {error}") from None
    study.overrides.pop(place, None)
    study.overrides[place] = override


def _replaced(data: Any, place: tuple[str, ...], value: Any) -> Any:
    if not place:
        return value
    key, rest = place[0], place[1:]
    if isinstance(data, list):
        if not key.isdecimal() or int(key) >= len(data):
            raise IndexError(
                f"'{key}' is no item of a list of {len(data)}. Name one by its number, counted from 0, "
                "as in datasets.0.limit=100, or give the whole list."
            )
        return [_replaced(item, rest, value) if i == int(key) else item for i, item in enumerate(data)]
    data = dict(data) if isinstance(data, Mapping) else {}
    # The file may spell several of the steps as one dotted key.
    steps = max((end for end in range(1, len(place) + 1) if ".".join(place[:end]) in data), default=1)
    key, rest = ".".join(place[:steps]), place[steps:]
    inside = ".".join(place) + "."
    data = {name: item for name, item in data.items() if not name.startswith(inside)}
    return {**data, key: _replaced(data.get(key), rest, value)}


def _as_entries(datasets: Any, index: str) -> list[Any]:
    """The list of datasets, with the one at `index` spelt out so that keys can be added to it."""
    listed = datasets if isinstance(datasets, list) else [datasets] if datasets else []
    return [{"name": e} if isinstance(e, str) and str(i) == index else e for i, e in enumerate(listed)]


def _holds(settings: dict[str, Any], place: Place) -> bool:
    path = ".".join(map(str, place)) + "."
    return bool(place) and any(f"{leaf}.".startswith(path) for leaf in paths.flatten(settings))


def _inside(text: str) -> str:
    return re.sub(r"(?<![\w.:/\\-])(?:\.\.|~|[A-Za-z]:)?[/\\](?:[^/\\,=\]}]+[/\\])*", "", text)
