"""What `model:` can name: presets of settings, each trained by a family of code."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

from ablate.ner import elsewhere
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.inputs.parses import Parse
from ablate.ner.settings import Settings
from ablate.study import paths
from ablate.study.errors import SettingError, suggest
from ablate.study.results import Job, Training
from ablate.study.schema import validate
from ablate.study.store import Store
from ablate.study.task import Loop, Resolved

VERSIONS = {"neural": 1, elsewhere.FAMILY: elsewhere.VERSION}
"""Each family is the module of its name in this package. Raise its version when a change alters its results."""
ACTIVATIONS = {"gcn": "relu", "gat": "elu"}


@dataclass(frozen=True)
class Preset:
    settings: dict[str, Any]
    """Laid over the study's `base`, and under the variant's own."""
    family: str = "neural"


MODELS = {
    "glove": Preset({"chars.layer": "none", "graph.layer": "none"}),
    "char": Preset({"graph.layer": "none"}),
    "gcn": Preset({"graph.layer": "gcn"}),
    "gat": Preset({"graph.layer": "gat"}),
}


class Model(Protocol):
    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        """The sentences with the model's spans in place of their own."""


class Family(Protocol):
    def train(self, job: Job, store: Store, loop: Loop) -> Training:
        """Leave in the run's folder what `load` needs."""

    def load(self, job: Job, store: Store, device: str) -> Model: ...


def family(job: Job) -> Family:
    if job.family not in VERSIONS:
        raise SettingError((), f"the model family '{job.family}' is unknown. Upgrade ablate.")
    return cast(Family, importlib.import_module(f"ablate.ner.{job.family}"))


def resolve(name: str, base: dict[str, Any], own: dict[str, Any]) -> Resolved:
    model = str(own.get("model", base.get("model", name))).lower()
    if model not in MODELS:
        if "model" in own or "model" in base:
            raise SettingError(("model",), f"there is no model '{model}'. {suggest(model, MODELS)}")
        validate(Settings, {**own, "model": model})
        raise SettingError((), f"it names no model. Add `model:` with one of {', '.join(MODELS)}.")
    settings = validate(Settings, paths.merge(base, MODELS[model].settings, own, {"model": model}))
    used, defaults = settings.used(), paths.flatten(Settings(model=model).model_dump())
    if activation := ACTIVATIONS.get(settings.graph.layer):
        used["graph"]["activation"] = settings.graph.activation or activation
        defaults["graph.activation"] = activation
    changed = {
        path: value for path, value in paths.flatten(used).items() if (path, value) not in defaults.items()
    }
    return Resolved(used, changed, settings.components)
