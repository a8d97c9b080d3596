"""The NER task with a formula in place of training, so that a test can afford hundreds of runs."""

import math
import random

from ablate.errors import RunError
from ablate.ner.task import NerTask
from ablate.store.results import Epoch, Progress, Scores, Training
from ablate.study import paths

DIVERGING = 1.0
"""Any learning rate from here up."""


def skill(settings, seed):
    """Best at a rate of 0.01, with three graph layers. Seeds differ by under a point."""
    flat = paths.flatten(settings)
    distance = 20 * abs(math.log10(flat["train.lr"]) + 2) + 2 * abs(flat.get("graph.layers", 3) - 3)
    return max(1.0, 90 - distance) + random.Random(seed).random()


def _scores(f1):
    return Scores(
        values=dict.fromkeys(["f1", "precision", "recall", "strict_f1"], f1), counts=[[f1, 100, 100]]
    )


class Toy(NerTask):
    def train(self, job, loop):
        if (self.store.home / "broken").exists():
            raise RuntimeError("The card is in use.")
        self._note("train", job)
        if job.settings["train"]["lr"] >= DIVERGING:
            raise RunError("The loss is not finite (nan) in epoch 1.")
        top, epochs, curve = skill(job.settings, job.seed), job.settings["train"]["max_epochs"], []
        for number in range(1, epochs + 1):
            curve.append(Epoch(epoch=number, loss=1 / number, dev=top * number / epochs))
            self.store.run(job.id).advance(Progress(curve=curve, max_epochs=epochs, seconds=number))
            loop.on_epoch(curve)
        return Training(dev=_scores(top), curve=curve, epochs=epochs, best_epoch=epochs, parameters=1)

    def score(self, job, test, device):
        self._note("score", job)
        return _scores(skill(job.settings, job.seed) - 5)

    def damaged_file(self, result, test):
        """A formula leaves no files."""

    def _note(self, step, job):
        with (self.store.home / f"{step}.calls").open("a") as calls:
            calls.write(job.id + "\n")
