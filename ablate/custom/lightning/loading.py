"""Give a user their own module back, with the weights of a finished run."""

import logging
from pathlib import Path
from typing import Any

from ablate.api.designs import design_of
from ablate.api.looking.finding import finished_finals, one_cell, warn_about
from ablate.api.stored.choosing import require
from ablate.custom.lightning import checks
from ablate.errors import InputError
from ablate.store.results import Result
from ablate.store.store import Store
from ablate.study.file.loading import Study, load
from ablate.tracking.trackers import untracked
from ablate.usercode import modules

log = logging.getLogger(__name__)


def load_model(
    study: str | Path | dict[str, Any] | Study,
    variant: str | None = None,
    *,
    dataset: str | None = None,
    seed: int | None = None,
    home: str | Path | None = None,
) -> Any:
    """The variant's LightningModule with its best weights, on the CPU and in eval mode.

    Its class is the one that trained, from the store's copy of the code. Without `seed` it is the run that
    was best on dev. `home` stands in for `ABLATE_HOME`.
    """
    study = study if isinstance(study, Study) else load(study, home=home)
    design = design_of(study, home)
    manifest, store = require(design).manifest, design.task.store
    variant, dataset = one_cell(manifest, variant, dataset, ("variant=", "dataset="))
    finals = finished_finals(study, manifest, store, variant, dataset, seed)
    runs = [store.run(ref.id).result() for ref in finals]
    if not (runs := [run for run in runs if not run.packed]):
        raise InputError(f"The runs of '{variant}' came in a pack, which holds no weights. Train a new seed.")
    if runs[0].family != "lightning":
        other = " Use ablate.load_tagger." if runs[0].task == "ner" else ""
        raise InputError(f"'{variant}' is not a LightningModule of your own.{other}")
    sound = [run for run in runs if not design.task.wrong(run.id)]
    best = max if design.metric.direction == "max" else min
    run = best(sound or runs, key=lambda run: run.dev.values[run.metric.name] if run.dev else 0.0)
    log.info(
        "Using run %s: %s on %s, seed %d, the best on dev of %d.",
        run.id,
        variant,
        dataset,
        run.seed,
        len(runs),
    )
    warn_about(run, store)
    return _restored(run, store)


def _restored(run: Result, store: Store) -> Any:
    import torch

    from ablate.custom.lightning import building, restorer
    from ablate.engine.loop.callback import seed_all

    with untracked(store), modules.kept(), building.fixed_draws():
        seed_all(run.seed, "start")  # As in training: what a module draws and does not save is drawn alike.
        parts = building.Parts(run, store)
        module = parts.module()
        if checks.overrides(parts.module_class, "setup", "configure_model"):
            _set_up(module, parts, store.run(run.id).path)
        classes = [*map(type, module.modules()), parts.data_class, *parts.callback_classes]
        saved = restorer.read(store.run(run.id).weights, classes)
        true = {
            "64": torch.float64,
            "64-true": torch.float64,
            "16-true": torch.float16,
            "bf16-true": torch.bfloat16,
        }
        if dtype := true.get(str(parts.settings.trainer.get("precision"))):
            module.to(dtype)
        module.on_load_checkpoint(saved)
        module.load_state_dict(saved["state_dict"], strict=module.strict_loading)
    module.trainer = None
    return module.eval()


def _set_up(module: Any, parts: Any, folder: Path) -> None:
    """Layers that are made in these hooks may take their sizes from the data."""
    data, lightning = parts.data(), parts.lightning()
    trainer = lightning.Trainer(
        accelerator="cpu",
        plugins=[parts.lightning(".plugins.environments").LightningEnvironment()],
        logger=False,
        enable_checkpointing=False,
        default_root_dir=folder,
    )
    trainer.strategy.connect(module)
    trainer.state.fn = stage = parts.lightning(".trainer.states").TrainerFn.FITTING
    module.trainer, data.trainer, trainer.datamodule = trainer, trainer, data
    data.prepare_data()
    data.setup(stage=stage)
    module.setup(stage=stage)
    module.configure_model()
