"""The `trainer` setting: what goes on to Lightning's Trainer, and what ablate must own."""

import importlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ablate.custom.lightning import objects
from ablate.custom.settings import ModuleSettings
from ablate.errors import Place, SettingError, about
from ablate.usercode import modules

_ONE_DEVICE = (
    "a run is one process on one device. Choose the device with --device, and run in parallel with --workers"
)
_BY_CLOCK = "a result must not depend on the machine's speed"
_OWN_FOLDER = "ablate saves each run in its folder of the store, to resume it and to score its best model"
OWNED: dict[str, tuple[tuple[Any, ...], str]] = {
    "accelerator": (("auto",), _ONE_DEVICE),
    "devices": (("auto", 1), _ONE_DEVICE),
    "strategy": (("auto",), _ONE_DEVICE),
    "num_nodes": ((1,), _ONE_DEVICE),
    "sync_batchnorm": ((False,), _ONE_DEVICE),
    "plugins": (([],), "ablate's own plugins write the checkpoints, and keep a run to one process"),
    "default_root_dir": ((), _OWN_FOLDER),
    "enable_checkpointing": ((True,), _OWN_FOLDER),
    "barebones": ((False,), _OWN_FOLDER),
    "model_registry": ((), _OWN_FOLDER),
    "max_time": ((), f"{_BY_CLOCK}. Use max_steps, or the study's timeout_minutes"),
    "fast_dev_run": ((False,), "it saves no checkpoint to score. Use max_steps and limit_val_batches"),
    "overfit_batches": ((0,), "its scores are not those of the dev split. Use limit_train_batches"),
}
"""By argument: the values that ask for what happens anyway, and why no other can be had."""
_TUNES = "it trains outside the run's epochs. Use the study's `search`"
_REFUSED_CALLBACKS = {"Timer": _BY_CLOCK, "LearningRateFinder": _TUNES, "BatchSizeFinder": _TUNES}
_SAME_AS = {
    "max_epochs": "max_epochs",
    "precision": "precision",
    "clip": "gradient_clip_val",
    "accumulate": "accumulate_grad_batches",
}
"""The Trainer's name for each key of `train`."""
_PRECISIONS = {"float32": "32-true", "bfloat16": "bf16-mixed", 32: "32-true", "32": "32-true"}
_FOR_SCORING = (
    *("precision", "limit_val_batches", "limit_test_batches"),
    *("deterministic", "benchmark", "inference_mode"),
)


def settled(settings: ModuleSettings) -> tuple[dict[str, Any], dict[str, Any]]:
    """`train` and `trainer`, with each thing said in only one of them. Imports nothing."""
    train, stated = settings.train.model_dump(), settings.train.model_fields_set
    given = {}
    for name, value in settings.trainer.items():
        if name in OWNED and value is not None and value not in OWNED[name][0]:
            raise SettingError(("trainer", name), f"{OWNED[name][1]}. Remove this argument.")
        if name not in OWNED and (value is not None or name == "check_val_every_n_epoch"):
            given[name] = value
    if isinstance(given.get("val_check_interval"), str | dict):
        raise SettingError(("trainer", "val_check_interval"), f"{_BY_CLOCK}. Give a number of batches.")
    if given.get("max_steps", -1) != -1 and "max_epochs" not in stated:
        given.setdefault("max_epochs", -1)  # As in Lightning, the steps alone decide.
    for ours, theirs in _SAME_AS.items():
        if theirs in given:
            if ours in stated and _spelt(ours, train[ours]) != _spelt(ours, given[theirs]):
                raise SettingError(("trainer", theirs), f"it conflicts with `train.{ours}`. Remove one.")
            del train[ours]
    stops = [place for place, written in _entries(given, "callbacks") if _is(written, "EarlyStopping")]
    if stops and "patience" in stated and train["patience"] is not None:
        raise SettingError(stops[0], "`train.patience` already sets early stopping. Remove one.")
    if given.get("max_epochs") == 0:
        raise SettingError(("trainer", "max_epochs"), "found 0, but a run needs an epoch to be scored.")
    list(_entries(given, "logger"))
    for key in "optimizer", "lr_scheduler":
        if (written := getattr(settings, key)) and not objects.named(written):
            raise SettingError((key,), "expected an object, as in {class_path: NAME, init_args: {...}}.")
    if settings.lr_scheduler and not settings.optimizer:
        raise SettingError(("lr_scheduler",), "it needs `optimizer` beside it. Add that.")
    return train | ({"patience": None} if stops else {}), given


def doubts(used: Mapping[str, Any]) -> Iterator[str]:
    """Sentences on what a variant's trainer does otherwise than its user may think."""
    given, metric = used.get("trainer", {}), used["metric"]
    for _, written in _entries(given, "callbacks"):
        watch = objects.arguments_of(written)
        chooses = watch.get("monitor"), watch.get("mode", "min")
        if _is(written, "ModelCheckpoint") and chooses[0] and chooses != (metric["dev"], metric["direction"]):
            yield (
                f"Its ModelCheckpoint keeps the {chooses[1]} of {chooses[0]}, but the scored model is "
                f"the one with the {metric['direction']} of {metric['dev']}."
            )
    if not (type(limit := given.get("limit_test_batches", 1.0)) is float and limit == 1):
        yield f"With `limit_test_batches: {limit}`, its test score may cover only a part of the test split."


def validates(settings: ModuleSettings) -> bool:
    return settings.trainer.get("limit_val_batches") != 0


def check(settings: ModuleSettings, builder: objects.Builder, *, test: bool) -> None:
    """`builder` is dry."""
    lightning = importlib.import_module(builder.lightning)
    plain = {name: value for name, value in settings.trainer.items() if name not in ("callbacks", "logger")}
    with about("trainer"):
        modules.check_arguments(lightning.Trainer, plain, given=[])
        builder.value(plain)
        if test and plain.get("limit_test_batches") == 0:
            raise SettingError(("limit_test_batches",), "nothing would be scored. Use `evaluate: dev`.")
    for key, kind in ("callbacks", lightning.Callback), ("logger", lightning.loggers.Logger):
        for place, written in _entries(settings.trainer, key):
            with about(*place):
                bases = getattr(target := builder.target(written), "__mro__", ())
                if bases and kind not in bases:
                    raise SettingError(
                        (), f"{target.__name__} is not a {kind.__name__} of {builder.lightning}."
                    )
                for base in bases:
                    if base.__name__ in _REFUSED_CALLBACKS and base.__module__.startswith(builder.lightning):
                        raise SettingError(
                            (), f"{_REFUSED_CALLBACKS[base.__name__]}. Remove {base.__name__}."
                        )
                builder.make(written)
    for key in "optimizer", "lr_scheduler":
        if written := getattr(settings, key):
            with about(key):
                factory(written, builder)


def listed(settings: ModuleSettings, key: str) -> list[Mapping[str, Any]]:
    return [written for _, written in _entries(settings.trainer, key)]


def factory(written: Any, builder: objects.Builder) -> Any:
    """What makes the top-level optimizer from parameters, or the scheduler from an optimizer."""
    name, given = str(objects.named(written)), objects.arguments_of(written)
    if _is(written, "ReduceLROnPlateau"):  # LightningCLI's has a `monitor`, which is for the Trainer.
        name, given = "torch.optim.lr_scheduler.ReduceLROnPlateau", given | {"monitor": None}
    return builder.make({"_target_": name, "_partial_": True, **given})


def for_fitting(settings: ModuleSettings, builder: objects.Builder, folder: Path) -> dict[str, Any]:
    """The Trainer's arguments. In the list `logger`, None holds the place of ablate's own."""
    train = settings.train.model_dump()
    arguments = {theirs: _spelt(ours, train[ours]) for ours, theirs in _SAME_AS.items()}
    plain = {name: value for name, value in settings.trainer.items() if name not in ("callbacks", "logger")}
    arguments |= builder.value(plain)
    lightning = importlib.import_module(builder.lightning)
    callbacks = [
        builder.make(each, dirpath=str(folder / "checkpoints")) for each in listed(settings, "callbacks")
    ]
    bars = [callback for callback in callbacks if isinstance(callback, lightning.callbacks.ProgressBar)]
    if not arguments.setdefault("enable_progress_bar", bool(bars)):
        callbacks = [callback for callback in callbacks if callback not in bars]
    loggers = _loggers(settings, builder, folder / "logs")
    return {"enable_autolog_hparams": any(loggers)} | arguments | {"callbacks": callbacks, "logger": loggers}


def for_scoring(
    settings: ModuleSettings, builder: objects.Builder, folder: Path, stage: str
) -> dict[str, Any]:
    """As `for_fitting`. A callback may take part in a score, but none saves or shows anything here."""
    given = {name: value for name, value in settings.trainer.items() if name in _FOR_SCORING}
    kinds = importlib.import_module(builder.lightning).callbacks
    idle = kinds.Checkpoint, kinds.ProgressBar, kinds.ModelSummary
    callbacks = [
        builder.make(each, dirpath=str(folder / "checkpoints")) for each in listed(settings, "callbacks")
    ]
    return {
        "precision": _PRECISIONS[settings.train.precision],
        "inference_mode": False,
        **given,
        "callbacks": [callback for callback in callbacks if not isinstance(callback, idle)],
        "logger": _loggers(settings, builder, folder / "logs" / stage),
    }


def _loggers(settings: ModuleSettings, builder: objects.Builder, folder: Path) -> list[Any]:
    """The user's first stays `self.logger`. Ours stands in for W&B's, since the study has a run there."""
    made = [
        None if _is(written, "WandbLogger") else builder.make(written, save_dir=str(folder))
        for written in listed(settings, "logger")
    ]
    place = made.index(None) if None in made else len(made)
    return [*made[:place], None, *filter(None, made[place:])]


def _entries(given: Mapping[str, Any], key: str) -> Iterator[tuple[Place, Mapping[str, Any]]]:
    """One object, a list of them or, as with Hydra, a mapping by any names. Null switches one off."""
    value = given.get(key)
    if objects.named(value) or isinstance(value, str):
        entries: list[tuple[Place, Any]] = [((), value)]
    elif isinstance(value, Mapping | list):
        entries = [
            ((at,), item) for at, item in (value.items() if isinstance(value, Mapping) else enumerate(value))
        ]
    else:
        entries = [] if value is None or (key == "logger" and isinstance(value, bool)) else [((), value)]
    for place, written in entries:
        written = {"class_path": written} if isinstance(written, str) else written
        if written is not None and not objects.named(written):
            raise SettingError(
                ("trainer", key, *place), "expected an object: `class_path` with `init_args`, or `_target_`."
            )
        if written:
            yield ("trainer", key, *place), written


def _is(written: Mapping[str, Any], name: str) -> bool:
    """Whether it names this class of Lightning or PyTorch."""
    module, _, last = str(objects.named(written)).rpartition(".")
    return last == name and module.partition(".")[0] in ("", "lightning", "pytorch_lightning", "torch")


def _spelt(key: str, value: Any) -> Any:
    return _PRECISIONS.get(value, value) if key == "precision" and isinstance(value, str | int) else value
