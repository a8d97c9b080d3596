"""A user's own embedder, encoder, graph layer or decoder: checked before training, loaded from the store."""

import inspect
from pathlib import Path

from ablate.ner.inputs.memory import recall, remember
from ablate.ner.settings import Replaceable, Settings
from ablate.study import modules
from ablate.study.errors import InputError, SettingError
from ablate.study.results import Job
from ablate.study.store import Store

GIVEN = {"embedder": ["lexicon"], "encoder": ["width"], "graph": ["width"], "decoder": ["width", "tags"]}
METHODS = {
    "embedder": {"forward": ["batch"]},
    "encoder": {"forward": ["x", "batch"]},
    "graph": {"forward": ["x", "batch"]},
    "decoder": {"forward": ["x", "batch"], "loss": ["scores", "batch"], "decode": ["scores", "batch"]},
}


def snapshot(store: Store, folder: Path, part: str, settings: Replaceable) -> str:
    """Copy the layer's code into the store, check it, and give its digest."""
    try:
        key = modules.snapshot(store, folder, settings.layer)
        # Remembered, so that the rerun of a finished study imports neither the user's code nor torch.
        question = [key, part, settings.layer, settings.options]
        if modules.may_import() and not recall(store, "layers", question):
            check(modules.load(store, key, settings.layer), part, settings)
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
    modules.check_arguments(cls, settings.options, given=GIVEN[part])
    for name, arguments in METHODS[part].items():
        wanted = f"As the {part} layer, {cls.__name__} needs a method {name}(self, {', '.join(arguments)})."
        if (method := getattr(cls, name, None)) in (None, nn.Module.forward):
            raise InputError(wanted)
        try:
            inspect.signature(method).bind("self", *arguments)
        except TypeError:
            raise InputError(f"{wanted} It has {name}{inspect.signature(method)}.") from None


def classes(job: Job, store: Store) -> dict[str, type]:
    own = Settings.model_validate(job.settings).own_layers
    return {part: modules.load(store, job.inputs[f"{part}_code"], own[part].layer) for part in own}
