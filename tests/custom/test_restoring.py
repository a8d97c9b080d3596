"""The model that is scored is the one that was chosen, and the release's runs where it was not are named."""

import json
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

import ablate
from ablate.api.running import RunOptions, train
from ablate.custom.task import CustomTask
from ablate.store.store import Store
from ablate.usercode import habits, modules
from tests.needs import need

HERE = Path(__file__).parent
BASE = {"module": "habits:Plain", "metric": {"name": "mse", "direction": "min"}, "train": {"max_epochs": 3}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ABLATE_HOME")
    shutil.copy(HERE / "habits.py", tmp_path)


def study(names, data="Data", **base):
    variants = {name: {"module": f"habits:{name}"} for name in names.split()}
    more = {"datasets": [f"habits:{data}"], "seeds": 1, "wandb": {"mode": "disabled"}}
    return ablate.load_study({"base": BASE | base, "variants": variants, **more})


def trained(study, home=None):
    assert not train(study, RunOptions(workers=0, device="cpu", home=home)).failures
    runs = ablate.status(study, home=home).itertuples()
    return {run.variant: json.loads(Path(run.path, "result.json").read_text()) for run in runs}


def scores(result):
    best = result["curve"][result["best_epoch"] - 1]["dev"]
    return best, result["dev"]["values"]["mse"], result["test"]["values"]["mse"]


@pytest.mark.parametrize("package", ["pytorch_lightning", "lightning.pytorch"])
def test_the_best_epoch_is_restored_whole(package):
    need(find_spec(package.partition(".")[0]), package)
    Path("habits.py").write_text(Path("habits.py").read_text().replace("pytorch_lightning", package))
    names = "Plain BuiltInSetup BuiltForFit Configured Watched Averaged Hooked Pickled ExtraState"
    results = trained(study(names, "StatefulData"))
    for name, result in results.items():
        assert len(set(scores(result))) == 1 and not result["warnings"], name
        assert result["best_epoch"] < result["epochs"], name
    assert scores(results["Averaged"]) != scores(results["Plain"])


def test_state_that_no_checkpoint_holds_is_pointed_out_and_random_validation_is_not():
    results = trained(study("Forgetful Noisy NoisyAndForgetful NeedsFit AveragedLate"))
    best, dev, test = scores(results["Noisy"])
    assert best == dev > test and not results["Noisy"]["warnings"]
    for name in "Forgetful", "NoisyAndForgetful":
        best, dev, _ = scores(results[name])
        (warning,) = results[name]["warnings"]
        assert f"is {dev:.6g}, but was {best:.6g}" in warning
    assert "no attribute 'seen'" in results["NeedsFit"]["warnings"][0]
    (warning,) = results["AveragedLate"]["warnings"]
    assert "not those of averaged weights" in warning


@pytest.mark.parametrize("name", ["Averaged", "Hooked", "ExtraState", "Noisy"])
def test_a_best_epoch_before_a_resume_is_restored_whole(name, monkeypatch):
    alone = trained(study(name, "StatefulData"), "alone")[name]
    monkeypatch.setenv("STOP_AT", "2")
    with pytest.raises(KeyboardInterrupt):
        trained(study(name, "StatefulData"))
    monkeypatch.delenv("STOP_AT")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    resumed = trained(study(name, "StatefulData"))[name]
    assert resumed["resumed_from_epoch"] == 2
    assert (resumed["curve"], scores(resumed)) == (alone["curve"], scores(alone))


def test_lightning_opens_the_stored_weights():
    for name, result in trained(study("Hooked Averaged", options={"width": 5})).items():
        path, code = Store().run(result["id"]).weights, result["inputs"]["module"]
        module = modules.load(Store(), code, f"habits:{name}").load_from_checkpoint(path, weights_only=True)
        rows = modules.load(Store(), code, "habits:Data")().rows()
        assert module.error(rows.tensors).item() == pytest.approx(scores(result)[0])
        assert not {"optimizer_states", "current_model_state"} & torch.load(path, weights_only=True).keys()


def test_a_module_that_saves_no_objects_has_its_weights_loaded_as_plain_data_only():
    on_dev = study("Plain")
    on_dev = ablate.load_study(on_dev.data | {"evaluate": "dev"})
    path = Store().run(trained(on_dev)["Plain"]["id"]).weights
    torch.save(torch.load(path, weights_only=True) | {"more": Path()}, path)
    (failure,) = train(study("Plain"), RunOptions(workers=0)).failures
    assert "damaged" in failure


@pytest.fixture
def release(tmp_path):
    """Made by the first release. `finished.yaml` ran to its end, and `unfinished.yaml` for two epochs."""
    shutil.unpack_archive(HERE / "release-habits.tar.xz", tmp_path)


@pytest.mark.slow
def test_the_releases_wrong_runs_are_named_and_trained_again(release):
    (manifest,), task = Store().manifests("finished"), CustomTask(Store())
    ids = {ref.variant: ref.id for ref in manifest.uses}
    faults = {name: task.wrong(run_id) for name, run_id in ids.items()}
    assert "but was" in faults.pop("BuiltInSetup")
    assert faults.pop("flip") == faults.pop("narrow") and "options.augment.flip" in task.wrong(ids["narrow"])
    assert faults == {
        "plain": None,
        "Averaged": habits.AVERAGING,
        "Hooked": habits.HOOKS,
        "GlobalGenerator": habits.GENERATOR,
    }
    results = trained(ablate.load_study("finished.yaml", ["evaluate=test"]))
    assert [name for name, result in results.items() if not result["revision"]] == ["plain"]
    assert [name for name, result in results.items() if result["id"] != ids[name]] == ["flip"]
    assert all(len(set(scores(result))) == 1 for result in results.values())


@pytest.mark.slow
def test_the_releases_checkpoints_go_on_unless_a_fault_touched_them(release):
    results, afresh = (trained(ablate.load_study("unfinished.yaml"), home) for home in (None, "afresh"))
    resumed = {name: result["resumed_from_epoch"] for name, result in results.items()}
    assert resumed == {"plain": 2, "Averaged": 0, "flip": 0, "narrow": 0}
    # Its first two epochs were trained on another processor, which may round the last bit differently.
    assert scores(results.pop("plain")) == pytest.approx(scores(afresh["plain"]), rel=1e-5)
    for name, result in results.items():
        assert scores(result) == scores(afresh[name]), name


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("class A:\n rng = random.Random(0)", [habits.GENERATOR]),
        ("class A:\n def f(self, g=torch.Generator().manual_seed(0)): pass", [habits.GENERATOR]),
        ("import other\nclass A:\n def f(self): other.draw()", [habits.GENERATOR]),
        ("class A:\n def f(self): self.rng = default_rng(0)", []),
        ("from other import Base as B\nclass A(B): pass", [habits.STATE]),
        ("import other\nclass A: pass", []),
    ],
)
def test_habits_are_found_through_what_a_class_names(code, found):
    Path("mine.py").write_text(code)
    Path("other.py").write_text(
        "if True:\n RNG: object = np.random.RandomState(1)\ndef draw(): RNG.rand()\n"
        "class Base:\n def state_dict(self): pass\n def load_state_dict(self, state): pass"
    )
    assert habits.of(Store(), modules.snapshot(Store(), Path(), "mine:A"), "mine:A") == found
