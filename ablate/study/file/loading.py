"""From a study file and `--set` to a checked study that can say where a fault stands."""

import json
import logging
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
from ablate.store import naming
from ablate.store.manifest import Manifest
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.file.schema import validate
from ablate.study.file.spec import Spec, VariantSpec
from ablate.study.file.tables import check_names
from ablate.study.file.yaml_file import MAX_DEPTH, SettingsFile, parse_yaml, read_yaml
from ablate.study.variants import all_variants

log = logging.getLogger(__name__)

RECIPE = "study.yaml"
"""In the report of a study that has no file, one that states it."""
RECIPE_NOTE = "Written by ablate with this report, from a study that has no file of its own."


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
    place: Path | None = None
    """Its `source`, where neither `path` nor `folder` tells."""
    stored: Manifest | None = field(default=None, repr=False)
    """Of a study whose settings were not recorded and whose file is gone: all that is left of it."""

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
        return (self.place or self.folder / (self.path.name if self.path else "")).resolve()

    @property
    def stated(self) -> dict[str, Any]:
        """What the store keeps of it, so that its name is enough."""
        data = {key: value for key, value in self.data.items() if key != "folder" or not self.source.is_dir()}
        return {
            "study": json.loads(json.dumps(data, default=str)),
            "overrides": list(self.overrides.values()),
        }

    @property
    def command(self) -> str:
        """What reproduces it. A path that leads out of the working folder shows only its base name."""
        if not (path := self.path):
            return shlex.join(["ablate", "run", f"reports/{self.spec.name}/{RECIPE}"])
        if path.is_relative_to(Path.cwd()):
            path = path.relative_to(Path.cwd())
        words = ["ablate", "run", _inside(str(path))]
        for override in dict.fromkeys(text for place, text in self.overrides.items() if place[0] != "wandb"):
            words += ["--set", _inside(override)]
        return shlex.join(words)

    def checked_variants(self, names: Sequence[str]) -> list[str]:
        for name in (name for name in names if name not in self.variants):
            raise InputError(
                f"--variant {name}: the study has no such variant. {suggest(name, self.variants)}"
            )
        return list(names)

    @contextmanager
    def locating_variant(self, name: str) -> Iterator[None]:
        """As `locating`, for a fault in a variant's settings, which may stand in `base`."""
        try:
            yield
        except SettingError as error:
            own = self.variants[name].settings
            # All variants share the metric, so what it lacks belongs in `base`.
            shared = error.place[:1] == ("metric",) and not _holds(own, ("metric",))
            inherited = shared or (_holds(self.spec.base, error.place) and not _holds(own, error.place))
            prefix: Place = ("base",) if inherited else ("variants", name)
            if name in self.spec.baselines and name not in self.spec.variants and not inherited:
                raise self.fault(("baselines", self.spec.baselines.index(name)), error.problem) from None
            raise self.fault((*prefix, *error.place), error.problem) from None

    def _origin(self, keys: Place) -> str:
        for changed, override in reversed(self.overrides.items()):
            if keys and tuple(map(str, keys[: len(changed)])) == changed[: len(keys)]:
                return f", --set {override}"
        return super()._origin(keys)


def load(
    source: str | Path | Mapping[str, Any], overrides: Sequence[str] = (), *, home: str | Path | None = None
) -> Study:
    """A study from a file, from the same data in a dictionary, or by its name in the store at `home`.

    An override is `PATH=VALUE`.
    """
    if isinstance(source, Mapping):
        study = _placed(Study(dict(source), Path.cwd()))
    elif not os.path.isfile(source) and (known := naming.find(Store(home), str(source))):
        study = _by_name(known)
    else:
        study = _read(Path(source))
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


def split_run(run: str, store: Store) -> tuple[str, str | None] | None:
    """The study and any variant of `STUDY:VARIANT`. None for what may be a run's folder or id."""
    if named := re.fullmatch(r"(.+?\.ya?ml)(?::(.+))?", run, re.IGNORECASE):
        return None if os.path.isdir(run) else (named[1], named[2])
    name, colon, variant = run.partition(":")
    if os.path.exists(run) or not (name in naming.names(store) or (colon and not re.search(r"[/\\]", run))):
        return None
    return name, variant or None


def _read(path: Path) -> Study:
    data, lines = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected a study, with `datasets:` and `variants:`. See `ablate init`.")
    if {"method", "parameters"} <= data.keys():
        raise InputError(f"{path}: this is a W&B sweep file, not a study. Use `ablate sweep run {path}`.")
    study = _placed(Study(data, path.absolute().parent, path, lines=lines))
    if is_recipe(path):  # It stands for the study that it was written from.
        study.place = study.folder
    return study


def is_recipe(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(f"# {RECIPE_NOTE}".encode())


def _placed(study: Study) -> Study:
    if isinstance(folder := study.data.get("folder"), str):
        study.place = study.source if study.path else study.place
        study.folder = (study.folder / Path(folder).expanduser()).resolve()
        if not study.folder.is_dir():
            raise study.fault(("folder",), f"there is no folder {study.folder}. Check the path.")
    return study


def _by_name(known: naming.Known) -> Study:
    """Its file as it is now or, where no file states it, the study as it last ran."""
    manifest, name = known.manifest, known.manifest.name
    if file := known.file:
        study = _read(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)
        if str(study.data.get("name") or file.stem) == name:
            return study
        if any(override.partition("=")[0].strip() == "name" for override in known.overrides):
            for override in known.overrides:
                _override(study, override)
            return study
    if known.origin.study is None or not (place := known.place):
        variants: dict[str, Any] = {variant.name: {} for variant in manifest.variants}
        return Study({"name": name, "variants": variants}, Path.cwd(), stored=manifest)
    log.info("The study '%s' has no file. Using it as it last ran.", name)
    folder = place if place.is_dir() or not place.suffix else place.parent
    if not folder.is_dir():
        return Study(dict(known.origin.study) | {"folder": None}, Path.cwd(), place=place)
    return _placed(Study(dict(known.origin.study), folder, place=place))


def _override(study: Study, override: str) -> None:
    path, equals, text = override.partition("=")
    place = tuple(path.strip().split("."))
    if not equals or not all(place) or len(place) > MAX_DEPTH:
        raise InputError(f"--set {override}: expected PATH=VALUE, as in seeds=3 or train.lr=1e-3.")
    value = text if place in (("name",), ("notes",)) else parse_yaml(text, f"--set {override}")[0]
    if place[0] not in Spec.model_fields:
        fix = suggest(place[0], Spec.model_fields, cutoff=0.8)
        if fix.startswith("Did") and place[0] != "metric":
            raise InputError(f"--set {override}: unknown key. {fix}")
        place = ("base", *place)
    if place == ("folder",):
        raise InputError(
            f"--set {override}: other paths are relative to `folder`, so set it in the study file."
        )
    # A path typed on the command line is completed from the working folder, not from the study's.
    # A bare word is no path: `evaluate=dev` means the same beside a file named `dev`.
    like_a_path = isinstance(value, str) and len(place) > 1 and re.search(r"[./\\]", value)
    if like_a_path and os.path.exists(value) and not os.path.exists(study.folder / value):
        value = os.path.relpath(os.path.realpath(value), study.folder.resolve())
    places = [place]
    if place[0] == "datasets" and len(place) > 1:
        if place[1] == "*":
            count = len(_as_entries(study.data.get("datasets"), ""))
            places = [("datasets", str(index), *place[2:]) for index in range(max(count, 1))]
        for each in places:
            study.data = {**study.data, "datasets": _as_entries(study.data.get("datasets"), each[1])}
    for each in places:
        try:
            study.data = _replaced(study.data, each, value)
        except IndexError as error:
            raise InputError(f"--set {override}: {error}") from None
        study.overrides.pop(each, None)
        study.overrides[each] = override


def _replaced(data: Any, place: tuple[str, ...], value: Any) -> Any:
    if not place:
        return value
    key, rest = place[0], place[1:]
    if isinstance(data, list):
        if not key.isdecimal() or int(key) >= len(data):
            raise IndexError(
                f"'{key}' is not an item of a list of {len(data)}. Name one by its number, counted from 0, "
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
