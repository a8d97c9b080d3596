"""What a run logs, as its folder keeps it."""

import json
import math
import time

import pytest

from ablate.api.stored.merging import merge
from ablate.engine import recording
from ablate.store.files import NewerFormat
from ablate.store.history import History, Row
from ablate.store.store import Store
from tests.harness.studies import LIT, QUIET, TINY

MODULE = """
import time
from lit import Net

class Talker(Net):
    def __init__(self):
        super().__init__()
        time.sleep(0.5)

    def training_step(self, batch, index):
        self.logger.log_metrics({"index": index, "test_error": 1.0})
        loss = super().training_step(batch, index)
        self.log("mean", loss, on_step=False, on_epoch=True)
        return loss
"""
SCRIPT = """
import json, os, sys
start = int(os.environ.get("START", 0))
print(json.dumps({"parameters": 5}))
for step in range(start, 6):
    print(json.dumps({"step": step, "loss": step + start / 10, "test_loss": 77}))
    if step % 2:
        print(json.dumps({"step": step, "val_acc": step, "test_acc": 77}))
    if str(step) == os.environ.get("STOP"):
        sys.exit(1)
"""


def column(folder, name):
    return [(row.step, row.values[name]) for row in folder.history.rows() if name in row.values]


def test_a_cut_line_is_dropped_and_a_newer_file_is_refused(tmp_path):
    history = History(tmp_path / "history.jsonl")
    history.begin()
    for step in 1, 2:
        history.append(Row({"loss": math.inf}, step, 1))
    history.path.write_bytes(history.path.read_bytes()[:-1])
    assert list(history.rows()) == [Row({"loss": math.inf}, 1, 1)]
    history.cut(lambda row: False)
    history.append(Row({"loss": 3}, 2, 1))
    assert [row.values["loss"] for row in history.rows()] == [math.inf, 3]
    history.path.write_text('{"format": 2, "token": "a"}\n')
    with pytest.raises(NewerFormat):
        history.begin()


def test_a_taggers_values_agree_with_its_scores_and_are_merged(undrawn):
    undrawn.write(TINY + "variants: {a: {model: glove}}")
    undrawn.train("seeds=1", "train.lr=5e-2", "train.batch_size=8", "lstm.dropout=0")
    merge(undrawn.home, home=undrawn.folder / "other")
    (stored,) = undrawn.store.runs.iterdir()
    folder = Store(undrawn.folder / "other").run(stored.name)
    result, rows = folder.result(), [row.values for row in folder.history.rows() if "dev_f1" in row.values]
    assert [(row["dev_f1"], row["train_loss"]) for row in rows] == [(e.dev, e.loss) for e in result.curve]
    best = rows[result.best_epoch - 1]
    for name in "precision", "recall":
        assert best[f"dev_{name}"] == pytest.approx(result.dev.values[name]) != 0
    for name, (correct, predicted, gold) in result.dev.breakdowns["type"].items():
        assert best[f"type_f1/{name}"] == pytest.approx(200 * correct / (predicted + gold))
    assert best["lr"] == 5e-2 and min(best["grad_norm"], best["tokens_per_second"], best["step_loss"]) > 0


def test_a_resumed_module_has_each_step_once_and_no_test_value(new_lab, monkeypatch):
    lab = new_lab(LIT | {"base": LIT["base"] | {"module": "talker:Talker"}})
    lab.write(MODULE, "talker.py")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("FAULT", "SIGINT 2")
        lab.train()
    folder = lab.run_folder()
    with folder.history.path.open("a") as file:
        file.write('{"epoch":3,"st')
    began, earlier = time.monotonic(), folder.progress().seconds
    lab.train()
    took, result = time.monotonic() - began, folder.result()
    assert result.resumed_from_epoch == 2
    assert column(folder, "index") == [(step, step % 3) for step in range(18)]
    assert [value for _, value in column(folder, "val_error")] == [point.dev for point in result.curve]
    assert [value for _, value in column(folder, "mean")] == pytest.approx([e.loss for e in result.curve])
    assert "test" not in folder.history.path.read_text()
    # The module is built for training, for dev and for test, and none of that is training time.
    assert 0 < result.seconds - earlier < took - 1.5


@pytest.mark.parametrize("start", [0, 2])
def test_a_script_replaces_its_rows_from_where_it_starts_again(undrawn, monkeypatch, start):
    base = {"command": "python -S train.py {seed}", "metric": {"name": "acc", "direction": "max"}}
    undrawn.write(SCRIPT, "train.py")
    undrawn.write(json.dumps({"seeds": 1, "base": base, "variants": {"a": {}}, **QUIET}))
    monkeypatch.setenv("STOP", "3")
    assert undrawn.train().failures
    monkeypatch.setenv("STOP", "")
    monkeypatch.setenv("START", str(start))
    assert not undrawn.train().failures
    folder = undrawn.run_folder()
    assert column(folder, "loss") == [(step, step + start / 10 * (step >= start)) for step in range(6)]
    assert column(folder, "val_acc") == column(folder, "dev_acc") == [(1, 1), (3, 3), (5, 5)]
    assert column(folder, "parameters") == [(None, 5)]
    assert [row.epoch for row in folder.history.rows() if "dev_acc" in row.values] == [1, 2, 3]
    assert "test" not in folder.history.path.read_text()


def test_past_the_limit_a_functions_rows_are_thinned_and_its_scores_kept(undrawn, monkeypatch):
    monkeypatch.setattr(recording, "MAX_ROWS", 10)
    body = "for i in range(300): yield {'step': i, 'loss': 1} | ({'val_acc': i} if i == 255 else {})"
    undrawn.write(f"def main(seed):\n    {body}\n", "train.py")
    base = {"function": "train:main", "metric": {"name": "acc", "direction": "max"}}
    undrawn.write(json.dumps({"seeds": 1, "evaluate": "dev", "base": base, "variants": {"a": {}}, **QUIET}))
    assert not undrawn.train().failures
    assert [row.step for row in undrawn.run_folder().history.rows()] == [*range(10), 100, 200, 255]
