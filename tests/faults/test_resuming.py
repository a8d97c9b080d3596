"""What a run finds in its folder when it starts again."""

import signal
from pathlib import Path

import pytest
import torch

from ablate.errors import InputError, RunError
from tests.harness.lab import cut
from tests.harness.studies import LIT, LIT_SEARCH


@pytest.fixture
def interrupt(monkeypatch):
    def interrupt(lab, epochs):
        monkeypatch.setenv("FAULT", f"SIGINT {epochs}")
        with pytest.raises(KeyboardInterrupt):
            lab.train()
        monkeypatch.delenv("FAULT")
        signal.signal(signal.SIGINT, signal.default_int_handler)

    return interrupt


@pytest.mark.slow
@pytest.mark.parametrize("loaders", [0, 1])
def test_a_users_module_resumes_exactly_from_every_epoch(new_lab, interrupt, loaders):
    base = LIT["base"] | {"data": {"loaders": loaders}}
    alone, lab = new_lab(LIT, base=base), new_lab(LIT, base=base)
    alone.train()
    for epochs in 0, 1, 2, 3, 6:
        interrupt(lab, epochs)
        assert [(run["state"], run["epoch"]) for run in lab.status()] == [("interrupted", epochs)]
    lab.train()
    assert lab.results() == alone.results()
    assert lab.result(lab.status()[0])["resumed_from_epoch"] == 6
    assert not lab.run_folder().checkpoint.exists()


@pytest.mark.slow
def test_sigterm_in_a_users_step_fails_no_trial(new_lab):
    lab = new_lab(LIT, search=LIT_SEARCH)
    lab.command("run", lab.file, "--workers", 0, code=143, FAULT="SIGTERM 2")
    assert [(run["state"], run["epoch"]) for run in lab.status()] == [("interrupted", 2), ("planned", 0)]


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("unpickled").absolute(),)


def flip(path):
    content = bytearray(path.read_bytes())
    weight = torch.load(path, weights_only=True)["state_dict"]["net.0.weight"].numpy().tobytes()
    content[content.index(weight)] ^= 1
    path.write_bytes(content)


def plant(path):
    torch.save(torch.load(path, weights_only=True) | {"more": Payload()}, path)


@pytest.mark.slow
@pytest.mark.parametrize("spoil", [cut, flip, plant, lambda path: path.write_bytes(b"")])
def test_a_spoilt_checkpoint_is_reported_and_not_used(new_lab, interrupt, caplog, spoil):
    alone, lab = new_lab(LIT), new_lab(LIT)
    alone.train()
    interrupt(lab, 2)
    spoil(lab.run_folder().checkpoint)
    lab.train()
    assert "so it trained from the start" in caplog.text
    assert lab.results() == alone.results() and lab.result(lab.status()[0])["resumed_from_epoch"] == 0
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("pattern", ["*/result.json", "*/test-*/result.json", "*/weights.ckpt"])
def test_a_cut_file_of_a_finished_run_is_reported_and_made_again(new_lab, caplog, pattern):
    lab = new_lab(LIT)
    lab.train()
    before, (path,) = lab.results(), (lab.home / "runs").glob(pattern)
    cut(path)
    assert not lab.train().failures
    assert f"{path} was damaged" in caplog.text
    assert lab.results() == before and not lab.run_folder().damaged()


@pytest.mark.slow
def test_cut_inputs_caches_and_journal_are_made_again(new_lab, caplog):
    lab = new_lab(LIT, search=LIT_SEARCH)
    lab.train()
    before = lab.results()
    assert "pruned" in [run["state"] for run in lab.status()]
    for part in "inputs", "cache", "studies", "optuna":
        for path in (lab.home / part).rglob("*"):
            if path.is_file():
                cut(path)
    assert not lab.train().failures
    assert "was damaged" in caplog.text and "was truncated" in caplog.text
    assert lab.results() == before


def test_a_loss_that_is_not_finite_fails_the_run_with_the_reason(new_lab):
    lab = new_lab(LIT)
    (failure,) = lab.train("options.lr=1e30").failures
    assert "not finite" in failure and "in epoch 1" in failure
    assert lab.status("options.lr=1e30")[0]["state"] == "failed"


def test_a_newer_checkpoint_stops_the_command_and_is_kept(new_lab, interrupt):
    lab = new_lab(LIT, search=LIT_SEARCH)
    interrupt(lab, 2)
    path = lab.run_folder().checkpoint
    saved = torch.load(path, weights_only=True)
    saved["ablate"]["format"] = 99
    torch.save(saved, path)
    with pytest.raises(RunError, match=r"format version 99.*Upgrade ablate"):
        lab.train()
    assert path.exists() and lab.status()[0]["state"] == "interrupted"


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["studies/*/*.json", "runs/*/result.json", "optuna/*.journal"])
def test_newer_records_are_refused(new_lab, pattern):
    lab = new_lab(LIT, search=LIT_SEARCH | {"trials": 1})
    lab.train()
    for path in lab.home.glob(pattern):
        path.write_text(path.read_text().replace('"format": 1', '"format": 99').replace('t":1', 't":99'))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade ablate"):
        lab.train()
