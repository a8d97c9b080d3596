"""A user's own embedder, encoder, graph layer or decoder: checked before training, loaded from the store."""

import inspect
from pathlib import Path
from typing import Any

from ablate.errors import InputError, SettingError
from ablate.ner.settings import Replaceable, Settings
from ablate.store.cache import recall, remember
from ablate.store.results import Job
from ablate.store.store import Store
from ablate.tracking.trackers import untracked
from ablate.usercode import modules

GIVEN = {"embedder": ["lexicon"], "encoder": ["width"], "graph": ["width"], "decoder": ["width", "tags"]}
LABELS = "labels"
"""The argument by which a graph layer may ask for the number of arc labels."""
METHODS = {
    "embedder": {"forward": ["batch"]},
    "encoder": {"forward": ["x", "batch"]},
    "graph": {"forward": ["x", "batch"]},
    "decoder": {"forward": ["x", "batch"], "loss": ["scores", "batch"], "decode": ["scores", "batch"]},
}


def snapshot(store: Store, folder: Path, part: str, settings: Replaceable) -> str:
    """Copy the layer's code into the store, check it, and give its digest."""
    try:
        key = modules.snapshot(store, folder, settings.layer, settings.options)
        # Remembered, so that the rerun of a finished study imports neither the user's code nor torch.
        question = [key, part, settings.layer, settings.options]
        if modules.may_import() and not recall(store, "layers", question):
            with untracked(store), modules.scope():
                check(modules.load(store, key, settings.layer), part, settings)
                modules.arguments(store, key, settings.layer)
            remember(store, "layers", question, True)
    except SettingError as error:
        place = ("options", *error.place) if error.place else ("layer",)
        raise SettingError((part, *place), error.problem) from None
    except InputError as error:
        raise SettingError((part, "layer"), str(error)) from None
    return key


def check(cls: type, part: str, settings: Replaceable) -> None:
    from torch import nn

    if not issubclass(cls, nn.Module):
        raise InputError(f"{cls.__name__} must be a subclass of torch.nn.Module.")
    labels = [LABELS] if part == "graph" and takes_labels(cls, settings) else []
    modules.check_arguments(cls, settings.options, given=GIVEN[part] + labels)
    for name, arguments in METHODS[part].items():
        wanted = f"As the {part} layer, {cls.__name__} needs a method {name}(self, {', '.join(arguments)})."
        if (method := getattr(cls, name, None)) in (None, nn.Module.forward):
            raise InputError(wanted)
        try:
            inspect.signature(method).bind("self", *arguments)
        except TypeError:
            raise InputError(f"{wanted} It has {name}{inspect.signature(method)}.") from None


def takes_labels(cls: type, settings: Replaceable) -> bool:
    return LABELS in inspect.signature(cls.__init__).parameters and LABELS not in settings.options  # type: ignore[misc]


def given_labels(cls: type, settings: Replaceable, count: int) -> dict[str, int]:
    """Without labels, a class keeps its own default."""
    if not takes_labels(cls, settings):
        return {}
    parameter = inspect.signature(cls.__init__).parameters[LABELS]  # type: ignore[misc]
    return {LABELS: count} if count or parameter.default is parameter.empty else {}


def defaults(store: Store, folder: Path, used: dict[str, Any]) -> dict[str, Any]:
    """By dotted path, each layer's defaults for the options that the study leaves out."""
    found: dict[str, Any] = {}
    for part, layer in Settings.model_validate(used).own_layers.items():
        given = [*layer.options, *GIVEN[part], *([LABELS] if used[part].get("labels") else [])]
        left = modules.defaults(store, snapshot(store, folder, part, layer), layer.layer, given)
        found |= {f"{part}.options.{name}": value for name, value in left.items()}
    return found


def doubts(store: Store, used: dict[str, Any], inputs: dict[str, str]) -> list[str]:
    """Warnings on what the settings give to a layer that does not take it."""
    if "graph_code" not in inputs or not (graph := used["graph"]).get("labels"):
        return []
    taken = modules.arguments(store, inputs["graph_code"], graph["layer"])
    if taken is None or LABELS in taken:
        return []
    return [
        f"graph.labels is on, but {modules.plain(graph['layer'])} has no argument '{LABELS}' for their "
        "number. Unless it reads batch.edge_labels, the setting changes nothing."
    ]


def classes(job: Job, store: Store) -> dict[str, type]:
    own = Settings.model_validate(job.settings).own_layers
    with modules.kept():
        return {part: modules.load(store, job.inputs[f"{part}_code"], own[part].layer) for part in own}
