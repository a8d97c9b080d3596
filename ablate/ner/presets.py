"""What `model:` can name: presets of settings, each trained by a family of code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ablate.errors import SettingError, suggest
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.layers.components import describe
from ablate.ner.models import dictionary, external, vote
from ablate.ner.parses.parses import Parse
from ablate.ner.settings import Settings
from ablate.store.results import Job, Training
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.file.schema import validate
from ablate.study.task import Loop, Resolved

VERSIONS = {"neural": 1, "dictionary": 1, "crfsuite": 1, vote.FAMILY: 1, external.FAMILY: external.VERSION}
"""The families' names and versions enter run ids. Raise a version when a change alters its results."""


@dataclass(frozen=True)
class Preset:
    settings: dict[str, Any]
    """Laid over the study's `base`, and under the variant's own."""
    family: str = "neural"
    defaults: dict[str, Any] = field(default_factory=dict)
    """Laid under `base`."""


_CRF = {"graph.layer": "none", "decoder": {"layer": "crf", "scheme": "bioes"}}
_BILSTM_CRF = {**_CRF, "chars.layer": "lstm"}
_CRFSUITE = {"features.pos": True, "decoder.scheme": "bioes"}
_STRONG = {
    "words.dropout": 0.05,
    "lstm.hidden": 100,
    "graph": {"layer": "gcn", "skip": True, "labels": True, "gather": "both"},
    "decoder": {"layer": "crf", "scheme": "bioes"},
    "train": {"optimizer": "adam", "lr": 3e-3, "average": 0.995},
}
"""Chosen on the dev split of NCBI-disease."""
_FAST = {
    **_BILSTM_CRF,
    "words": {"dim": 50, "scale": 1.0, "dropout": 0.1},
    "chars.dim": 32,
    "features.abbreviations": True,
    "lstm.hidden": 96,
    "train": {"lr": 5e-3, "average": 0.99, "max_epochs": 10},
}
"""Chosen on the same split. They are all defaults, so that whatever a study states applies."""
_BEST = {
    **_FAST,
    "pretrain.text": ["catalogue"],
    "lstm.hidden": 192,
    "train": {"lr": 3e-3, "average": 0.995, "max_epochs": 18},
}
"""Chosen on the same split, by sweeps/levers.yaml."""
_ENCODER = {**_CRF, "words.layer": "none", "chars.layer": "none"}
_BERT = "google-bert/bert-base-cased"
_FINE_TUNING = {
    "transformer": {"name": _BERT, "tune": True, "lr": 5e-5, "layers": 1},
    "encoder.layer": "none",
    "lstm.dropout": 0.1,
    "train": {"optimizer": "adamw", "lr": 1e-3, "schedule": "linear", "clip": 1.0, "max_epochs": 3},
}

MODELS = {
    "glove": Preset({"chars.layer": "none", "graph.layer": "none"}),
    "char": Preset({"graph.layer": "none"}),
    "gcn": Preset({"graph.layer": "gcn"}),
    "gat": Preset({"graph.layer": "gat"}),
    "strong": Preset(_STRONG),
    "fast": Preset({}, defaults=_FAST),
    "best": Preset({}, defaults=_BEST),
    "dictionary": Preset({}, "dictionary"),
    "crf": Preset(_CRFSUITE, "crfsuite"),
    "crf-clusters": Preset({**_CRFSUITE, "crfsuite.clusters": [64, 256, 1024]}, "crfsuite"),
    "semi-crf": Preset({"graph.layer": "none", "decoder.layer": "semi-crf"}),
    "bilstm-crf": Preset(_BILSTM_CRF),
    "bilstm-cnn-crf": Preset({**_CRF, "chars.layer": "cnn"}),
    "attention-crf": Preset({**_BILSTM_CRF, "attention.heads": 4}),
    "features-crf": Preset({**_BILSTM_CRF, "features": {"pos": True, "abbreviations": True}}),
    "twin": Preset({"chars.layer": "none", "graph.layer": "none", "words": {"twin": True, "sentence": True}}),
    "multitask": Preset(
        _BILSTM_CRF, defaults={"multitask.helpers": ["ncbi-disease", "bc5cdr-disease", "jnlpba"]}
    ),
    "transformer": Preset(_ENCODER, defaults={"transformer.name": _BERT}),
    "bert": Preset(_ENCODER, defaults=_FINE_TUNING),
}


class Model(Protocol):
    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        """The sentences with the model's spans in place of their own."""


class Family(Protocol):
    def train(self, job: Job, store: Store, loop: Loop) -> Training:
        """Leave in the run's folder what `load` needs."""

    def load(self, job: Job, store: Store, device: str) -> Model: ...


def family(job: Job) -> Family:
    if job.family == "neural":
        from ablate.ner.models import neural

        return neural
    if job.family == "crfsuite":
        from ablate.ner.models import crfsuite

        return crfsuite
    if job.family == vote.FAMILY:
        return vote.Vote(family)
    if job.family not in VERSIONS:
        raise SettingError((), f"the model family '{job.family}' is unknown. Upgrade ablate.")
    return dictionary if job.family == "dictionary" else external


def resolve(name: str, base: dict[str, Any], own: dict[str, Any]) -> Resolved:
    model = str(own.get("model", base.get("model", name))).lower()
    if model not in MODELS:
        if "model" in own or "model" in base:
            raise SettingError(("model",), f"there is no model '{model}'. {suggest(model, MODELS)}")
        validate(Settings, {**own, "model": model})
        raise SettingError((), f"it names no model. Add `model:` with one of {', '.join(MODELS)}.")
    preset = MODELS[model]
    settings = validate(Settings, paths.merge(preset.defaults, base, preset.settings, own, {"model": model}))
    uses, components = describe(settings, preset.family)
    # Sorted so that a whole part is laid over single settings of it.
    used = settings.model_dump(include=paths.merge(dict.fromkeys(sorted({"model", *uses})[::-1], True)))
    defaults = paths.flatten(Settings(model=model).model_dump())
    if "graph.activation" in uses:
        defaults["graph.activation"] = activation = settings.layers["graph"].activation
        used["graph"]["activation"] = settings.graph.activation or activation
    changed = {
        path: value for path, value in paths.flatten(used).items() if (path, value) not in defaults.items()
    }
    neural, doubts = preset.family == "neural", _misnamed(name, model, own, components)
    seeded = neural or "words" in used
    return Resolved(used, changed, components, deterministic=not seeded, warnings=doubts, by_epochs=neural)


def _misnamed(name: str, model: str, own: dict[str, Any], components: list[str]) -> list[str]:
    """The `model` of `base` comes before a variant's name, which then seems to say what it does not."""
    named = name.lower()
    if "model" in own or named == model or named not in MODELS:
        return []
    # As in `crf: {}` under `fast`: the model has the part that the variant is named after.
    if named in map(str.lower, components):
        return []
    stated, preset = paths.flatten(own), MODELS[named]
    # As in `crf: {decoder.layer: crf}`: the variant adds the part that it is named after.
    if named in stated.values() or stated.keys() & paths.flatten(preset.settings | preset.defaults).keys():
        return []
    return [
        f"it trains the model {model}, which `base` names, and not {named}. "
        f"Add `model: {named}`, or rename the variant."
    ]
