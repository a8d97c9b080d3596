"""Trainer arguments, loggers, objects as arguments, and studies made of LightningCLI's configs."""

import json
import shutil
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from ruamel.yaml import YAML

import ablate
from ablate import InputError
from ablate.api.running import RunOptions, train
from ablate.store.store import Store
from ablate.tracking.wandb.tracker import WandbRun
from tests.harness.wandb_lab import WandbLab
from tests.needs import ROOT, need

HERE = Path(__file__).parent
BASE = {"module": "as_written:Net", "metric": {"name": "mse", "direction": "min"}}
STOP = {"class_path": "EarlyStopping", "init_args": {"monitor": "val_mse", "patience": 1}}
SCHEDULES = {
    "within": {"options.turn": 5, "trainer": {"max_epochs": 3, "val_check_interval": 1}},
    "sparse": {"options.turn": 16, "trainer": {"max_epochs": 5, "check_val_every_n_epoch": 2}},
    "steps": {"trainer": {"max_steps": 14, "val_check_interval": 6, "check_val_every_n_epoch": None}},
    "stopped": {"options.turn": 8, "trainer": {"callbacks": [STOP], "min_epochs": 4, "max_epochs": 9}},
}


@pytest.fixture(autouse=True)
def code(undrawn):
    shutil.copy(HERE / "as_written.py", undrawn.folder)


def study(variants, data="Data", base=(), **more):
    fixed = {"datasets": [f"as_written:{data}"], "seeds": 1, "wandb": {"mode": "disabled"}}
    return ablate.load_study(fixed | {"base": BASE | dict(base), "variants": variants} | more)


def trained(study, home=None):
    assert not train(study, RunOptions(workers=0, device="cpu", home=home)).failures
    runs = ablate.status(study, home=home).itertuples()
    return {run.variant: json.loads(Path(run.path, "result.json").read_text()) for run in runs}


def test_the_best_validation_is_scored_whatever_the_schedule():
    variants = SCHEDULES | {
        "short": {"trainer": {"max_steps": 3, "precision": 64, "num_sanity_val_steps": 1}},
        "limited": {"trainer.limit_train_batches": 2, "train": {"max_epochs": 3, "patience": None}},
    }
    results = trained(study(variants))
    assert not any(result["warnings"] for result in results.values())
    assert {
        name: ([e["epoch"] for e in r["curve"]], r["epochs"], r["best_epoch"], r["test"]["values"]["steps"])
        for name, r in results.items()
    } == {
        "within": ([1, 2, 3], 3, 2, 5),
        "sparse": ([2, 4, 5], 5, 4, 16),
        "steps": ([2, 3, 4], 4, 4, 14),
        "stopped": ([1, 2, 3, 4], 4, 2, 8),
        "short": ([1], 1, 1, 3),
        "limited": ([1, 2, 3], 3, 3, 6),
    }
    model = ablate.load_model(study(variants), "within")
    assert (type(model).__name__, model.training, model.steps) == ("Net", False, 5)


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_resumed_run_is_the_same_run(name, monkeypatch):
    own = study({name: SCHEDULES[name]}, evaluate="dev")
    alone, epoch = trained(own, "alone")[name], 2 if name == "within" else 3
    monkeypatch.setenv("STOP_AT", str(epoch))
    with pytest.raises(KeyboardInterrupt):
        trained(own)
    monkeypatch.delenv("STOP_AT")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    resumed = trained(own)[name]
    assert resumed["resumed_from_epoch"] == epoch
    assert all(resumed[key] == alone[key] for key in ("curve", "dev", "epochs", "best_epoch", "warnings"))


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ({"trainer.devices": 2}, "trainer.devices: a run is one process"),
        ({"trainer.max_time": "00:01:00:00"}, "the machine's speed"),
        ({"trainer.max_epoch": 2}, "Did you mean 'max_epochs'"),
        ({"trainer.max_epochs": 2, "train.max_epochs": 3}, "conflicts with `train.max_epochs`"),
        ({"trainer.callbacks": [STOP], "train.patience": 3}, "`train.patience` already sets early stopping"),
        ({"trainer.callbacks": ["Timer"]}, "Remove Timer"),
        ({"trainer.callbacks": ["torch.nn.ReLU"]}, "ReLU is not a Callback"),
        ({"trainer.callbacks.stop": STOP, "trainer.callbacks.stop.init_args.patients": 1}, "mean 'patience'"),
        ({"options.turn": {"_target_": "torch.nn.Lineal"}}, "options.turn._target_: .*Did you mean 'Linear'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_training(own, said, undrawn):
    with pytest.raises(InputError, match=said):
        trained(study({"v": own}))
    assert not (undrawn.home / "runs").exists()


def test_a_gan_runs_for_its_epochs_on_what_it_logs():
    base = {"module": "as_written:Gan", "metric.name": "g_loss", "train": {"max_epochs": 4, "patience": 1}}
    result = trained(study({"gan": {}}, base=base, evaluate="dev"))["gan"]
    assert (result["epochs"], result["best_epoch"]) == (4, 0)
    assert result["dev"]["values"].keys() == {"g_loss", "d_loss"}
    assert result["dev"]["values"]["g_loss"] == result["curve"][-1]["dev"]


def test_of_several_loaders_the_first_counts_unless_another_is_named():
    second = {"metric.dev": "val_mse/dataloader_idx_1", "metric.test": "test_mse/dataloader_idx_1"}
    results = trained(study({"first": {}, "second": second}, "TwoLoaders", {"train.max_epochs": 1}))
    for number, (result, size) in enumerate(zip(results.values(), (32, 5), strict=True)):
        values = result["test"]["values"]
        assert len(result["test"]["counts"]) == size and not result["warnings"]
        assert values["mse"] == pytest.approx(values[f"mse/dataloader_idx_{number}"])


def test_objects_in_either_spelling_are_the_same_model_and_their_code_is_in_the_id(undrawn):
    undrawn.write("import torch\nclass Line(torch.nn.Linear): pass", "layers.py")
    line = {"_target_": "layers.Line", "_args_": [4, 1]}
    hydra = {
        "net": {"_target_": "torch.nn.Sequential", "_args_": [line]},
        "optimizer": {"_target_": "torch.optim.SGD", "_partial_": True, "lr": 0.1},
    }
    cli = {
        "net": {"class_path": "layers.Line", "init_args": {"in_features": 4, "out_features": 1}},
        "optimizer": {"class_path": "SGD", "init_args": {"lr": 0.1}},
        "sizes": {"hidden": 5},
    }
    optimizers = {
        "optimizer": {"class_path": "torch.optim.SGD", "init_args": {"lr": 0.1}},
        "lr_scheduler": {"class_path": "ReduceLROnPlateau", "init_args": {"monitor": "val_mse"}},
    }
    variants = {
        "hydra": {"options": hydra},
        "cli": {"options": cli},
        "top": {"options": cli | {"optimizer": None}, **optimizers},
        "data": {"options": cli, "data.scale": {"_target_": "torch.nn.Identity"}},
        "own": {"module": "as_written:MakesItsOwn", "options.net": line},
    }
    base = {"module": "as_written:Given", "train.max_epochs": 1}
    results = trained(study(variants, base=base, evaluate="dev"))
    scores = [result["dev"]["values"]["mse"] for result in results.values()]
    assert scores[0] == scores[1] == scores[2] != scores[3]
    undrawn.write("import torch\nclass Line(torch.nn.Linear): scale = 2", "layers.py")
    train(study({"cli": variants["cli"]}, base=base, evaluate="dev"), RunOptions(workers=0))
    assert len(list(undrawn.home.glob("runs/*"))) == 6


def test_the_releases_weights_load_and_so_do_layers_that_setup_makes(undrawn, monkeypatch):
    shutil.unpack_archive(HERE / "release-habits.tar.xz", undrawn.folder)
    monkeypatch.delenv("ABLATE_HOME")
    runs = ablate.status("finished.yaml").set_index("variant")
    for variant in "plain", "BuiltInSetup":
        model = ablate.load_model("finished.yaml", variant)
        stored = torch.load(Store().run(runs.id[variant]).weights)["weights"]
        assert torch.equal(model.net.weight, stored["net.weight"]) and not model.training
    with pytest.raises(InputError, match="several variants"):
        ablate.load_model("finished.yaml")


def test_a_curve_that_skips_epochs_is_pruned_by_epoch():
    space = {"options.lr": [0.02, 1e-5]}
    search = {"trials": 2, "batch": 1, "startup": 1, "warmup": 3, "sampler": "grid", "space": space}
    base = {"trainer": {"max_epochs": 8, "check_val_every_n_epoch": 2}, "options.lr": 0.02}
    own = study({"v": {}}, base=base, search=search)
    train(own, RunOptions(workers=0), finals=False)
    trials = ablate.status(own).query("kind == 'trial'")
    assert trials.state.tolist() == ["done", "pruned"]
    assert [point.epoch for point in Store().run(trials.id.iloc[1]).progress().curve] == [2, 4]


TALKATIVE = {
    "module": "as_written:Talkative",
    "trainer": {
        "max_epochs": 2,
        "log_every_n_steps": 2,
        "logger": {"class_path": "lightning.pytorch.loggers.WandbLogger", "init_args": {"project": "other"}},
        "callbacks": {
            "rate": {"_target_": "lightning.pytorch.callbacks.LearningRateMonitor"},
            "bar": {"_target_": "lightning.pytorch.callbacks.TQDMProgressBar"},
            "off": None,
        },
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["disabled", "offline"])
def test_all_that_a_module_logs_goes_to_the_one_run(mode, undrawn, monkeypatch):
    logged, log = [], WandbRun.log
    monkeypatch.setattr(WandbRun, "log", lambda run, *row: (logged.append(row), log(run, *row)))
    with WandbLab(undrawn.folder) as lab:
        trained(study({"v": {}}, base=TALKATIVE, wandb={"mode": mode}))
        assert len(lab.folders()) == (mode == "offline") and not (lab.folder / "wandb").exists()
        kinds = {path.name.partition("_")[0] for path in lab.home.glob("wandb/*run-*/files/media/*/*")}
    assert kinds == ({"picture", "images", "image", "texts"} if mode == "offline" else set())
    each = {(name, value, step, epoch) for values, step, epoch in logged for name, value in values.items()}
    assert each >= {("direct", 1, 8, 2), ("by_logger", 2, 4, 1), ("board/a", 3, 4, 1)}
    assert {round(values["lr-SGD"], 3) for values, *_ in logged if "lr-SGD" in values} == {0.02, 0.018}


def test_one_error_everywhere_stops_the_study_and_one_broken_variant_does_not(undrawn):
    base = BASE | {"module": "as_written:Broken", "train.max_epochs": 1}
    variants = {"a": {}, "b": {"options.lr": 0.1}}
    undrawn.write(json.dumps(study(variants, base=base, seeds=4, evaluate="dev").data))
    assert undrawn.run(code=1).err.count("KeyError:") == 1
    assert [len(undrawn.status(state=state)) for state in ("failed", "planned")] == [3, 5]
    undrawn.move_home("other")
    assert len(undrawn.train("variants.b.options.sound=true").failures) == 4
    assert len(undrawn.status("variants.b.options.sound=true", state="done")) == 4


def test_a_search_that_stopped_early_has_recorded_no_trial(monkeypatch):
    search = {"trials": 7, "batch": 2, "pruner": "none", "space": {"options.lr": {"low": 0.001, "high": 0.1}}}
    base = {"module": "as_written:Broken", "train.max_epochs": 1}
    own = study({"v": {}}, base=base, search=search, evaluate="dev")
    assert "the first 5 runs" in train(own, RunOptions(workers=0)).failures[0]
    monkeypatch.setenv("MENDED", "1")
    (found,) = train(own, RunOptions(workers=0), finals=False).manifest.searches
    assert [trial.state for trial in found.trials] == ["done"] * 7


@pytest.fixture
def project(undrawn):
    shutil.copytree(ROOT / "examples" / "lightning_cli", undrawn.folder, dirs_exist_ok=True)
    return undrawn


@pytest.mark.slow
def test_the_lightning_cli_example_becomes_a_study_whose_weights_lightning_opens(project, monkeypatch):
    need(find_spec("jsonargparse"), "jsonargparse")
    project.ablate("init", "--from", "config.yaml")
    assert "exists already" in project.ablate("init", "--from", "config.yaml", code=2).err
    factors = (
        "factors={base: {trainer.callbacks.0.init_args.patience: [1], options.net.init_args.hidden: [4]}}"
    )
    own = ablate.load_study("sweeps/config.yaml", ["seeds=1", "wandb.mode=disabled", factors])
    results = ablate.run(own, workers=0)
    assert not results.failures and len(results.runs) == 3 and results.runs.parameters.nunique() == 2
    assert len(list(project.home.glob("runs/*/logs/*/*/metrics.csv"))) == 3 and not Path("logs").exists()
    final = results.runs[results.runs.kind == "final"].iloc[0]
    monkeypatch.syspath_prepend(project.folder)
    project.cleanup.callback(sys.modules.pop, "main")
    import main

    opened = main.Classifier.load_from_checkpoint(project.store.run(final.id).weights).eval()
    (data := main.Wine()).setup("test")
    features, labels = data.test.tensors
    for model in opened, ablate.load_model(own, "base"):
        loss = torch.nn.functional.cross_entropy(model(features), labels).item()
        assert loss == pytest.approx(final.test_loss) and loss < 0.3


@pytest.mark.slow
def test_a_printed_config_gives_the_study_that_the_written_one_does(project):
    need(find_spec("jsonargparse"), "jsonargparse")
    more = ["--optimizer", "SGD", "--lr_scheduler", "StepLR", "--lr_scheduler.step_size", "2"]
    process = project.start(
        "fit",
        "-c",
        "config.yaml",
        *more,
        "--print_config",
        program="main",
        stderr=None,
        PYTHONPATH=str(project.folder),
    )
    project.write(printed := process.communicate()[0], "configs/printed.yaml")
    assert "ckpt_path: null" in printed
    for file in "config.yaml", "configs/printed.yaml":
        project.ablate("init", "--from", file)
    written, full = (YAML(typ="safe").load(Path("sweeps", f"{name}.yaml")) for name in ("config", "printed"))
    assert full["seeds"] == [7, 8, 9, 10, 11] and full["datasets"] == [{"module": "../main:Wine"}]
    assert full["base"]["trainer"].keys() == written["base"]["trainer"].keys()
    assert full["base"]["metric"] == {
        "name": "loss",
        "direction": "min",
        "dev": "val/loss",
        "test": "test/loss",
    }
    sets = ["seeds=1", "wandb.mode=disabled", "trainer.max_epochs=1"]
    assert trained(ablate.load_study("sweeps/printed.yaml", sets))["base"]["epochs"] == 1
