"""Sweep files as people write them: their bounds, and their metric's name."""

import pytest

from ablate.api.designs import design_of
from ablate.errors import InputError
from ablate.tracking.wandb.sweeps.commands import load_sweep
from tests.harness.studies import TINY


@pytest.mark.parametrize(
    "parameter, code, said",
    [
        ("train.lr: {distribution: log_uniform, min: 0.0001, max: 0.01}", 1, "use log_uniform_values"),
        ("lstm.dropout: {distribution: uniform, min: 0, max: 1}", 0, "Best of"),
        ("lstm.dropout: {distribution: uniform, min: 0, max: 1.5}", 2, "found 1.5"),
        ("lstm.dropout: {distribution: q_uniform, min: 0, max: 1, q: 0.5}", 2, "found 1"),
    ],
)
def test_bounds(toy, parameter, code, said):
    toy.write(TINY + "variants: {glove: }")
    sweep = toy.write(f"program: study.yaml\nmethod: random\nparameters:\n  {parameter}\n", "sweep.yaml")
    assert said in toy.ablate("sweep", "run", sweep, "--count", 1, "--workers", 0, code=code).err


@pytest.mark.parametrize("stated, logged", [("", "val_acc"), (", dev: val/acc", "val/acc")])
def test_a_metric_may_have_the_modules_name_for_it(toy, stated, logged):
    toy.write(
        f"base: {{module: 'lit:Net', metric: {{name: acc, direction: max{stated}}}}}\nvariants: {{net: }}"
    )

    def check(name):
        text = f"program: study.yaml\nmethod: bayes\nmetric: {{name: {name}, goal: maximize}}\n"
        sweep = load_sweep(toy.write(text + "parameters: {options.lr: {values: [1]}}", "sweep.yaml"))
        sweep.file.check_metric(design_of(sweep.study))

    check(logged)
    check("dev_acc")
    with pytest.raises(InputError, match="not scored by"):
        check("train_acc")
