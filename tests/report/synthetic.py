"""Stores filled with made-up results, so that reports are tested without training."""

from types import SimpleNamespace

import numpy as np

from ablate.api.reporting import write_report
from ablate.store.files import digest
from ablate.store.manifest import Dataset, Manifest, RunRef, VariantRecord
from ablate.store.results import Epoch, Metric, Result, Scores
from ablate.store.store import Store
from ablate.study.file.spec import Spec

F1 = Metric(name="f1", direction="max", formula="f1")
TEST = "key"


def f1_scores(counts):
    correct, predicted, gold = total = np.sum(counts, axis=0).tolist()
    f1 = 200 * correct / (predicted + gold)
    first = [value // 3 for value in total]
    parts = [first, [whole - part for whole, part in zip(total, first, strict=True)]]
    return Scores(
        values={
            "f1": f1,
            "precision": 100 * correct / (predicted or 1),
            "recall": 100 * correct / gold,
            "strict_f1": f1,
        },
        counts=np.asarray(counts).tolist(),
        strict=total,
        breakdowns={
            "type": dict(zip(["Disease", "cell_line"], parts, strict=True)),
            "seen": dict(zip(["seen", "unseen"], parts, strict=True)),
        },
        errors={
            "boundary": 0,
            "type": 0,
            "missed": int(gold - correct),
            "spurious": int(predicted - correct),
        },
    )


def drawn(skill, *key, documents=60):
    """Scores of a tagger that finds the share `skill` of the mentions."""
    gold = 1 + np.random.default_rng(0).poisson(9, documents)
    random = np.random.default_rng(int(digest(key), 16))
    correct = random.binomial(gold, skill)
    return f1_scores(np.stack([correct, correct + random.binomial(gold, 0.9 * (1 - skill)), gold], axis=1))


class Made:
    """A study whose runs a test adds by hand."""

    def __init__(self, folder, datasets=("corpus",), folds=1, metric=F1, evaluate="test", **fields):
        self.folder = folder
        self.store = Store(folder / "home")
        sizes = {s: {"documents": 60, "sentences": 900, "mentions": 600} for s in ("train", "dev", "test")}
        splits = [{split: digest([split, fold]) for split in sizes} for fold in range(folds)]
        self.manifest = Manifest(
            name="made",
            key="settings",
            inputs="inputs",
            command="ablate run made.yaml",
            metric=metric,
            evaluate=evaluate,
            datasets=[Dataset(name=name, folds=splits, sizes=[sizes] * folds) for name in datasets],
            variants=[],
            **fields,
        )

    def variant(self, name, skill=None, against=(), seeds=3, **fields):
        """With a `skill`, its final runs are added too."""
        defaults = {"label": name, "components": [], "settings": {"lstm": {"hidden": 200}}}
        self.manifest.variants.append(
            VariantRecord(name=name, against=list(against), seeds=list(range(seeds)), **defaults | fields)
        )
        for dataset in self.manifest.datasets if skill is not None else []:
            for fold in dataset.fold_numbers:
                for seed in range(seeds):
                    scores = drawn(skill, name, dataset.name, fold, seed)
                    self.run(name, seed, scores, dataset=dataset.name, fold=fold)
        return self

    def run(self, variant, seed, scores=None, result=None, **fields):
        """A use, which is finished if it has `scores`."""
        final = fields.get("kind", "final") == "final" and self.manifest.evaluate == "test"
        defaults = {
            "kind": "final",
            "dataset": self.manifest.datasets[0].name,
            "test": TEST if final else None,
        }
        defaults["id"] = digest([variant, seed, fields])
        ref = RunRef(variant=variant, seed=seed, **defaults | fields)
        self.manifest.uses.append(ref)
        if scores is not None:
            self.finish(ref, scores, **result or {})
        return ref

    def finish(self, ref, scores, **fields):
        top = scores.values[self.manifest.metric.name]
        curve = [
            Epoch(epoch=n, loss=1 / n, dev=top * (1 - (n - 6) ** 2 / 80)) for n in range(1, 9 + ref.seed % 2)
        ]
        job = {"task": "made", "family": "tagger", "version": 1, "settings": {}, "changed": {}, "inputs": {}}
        training = {
            "dev": scores,
            "curve": curve,
            "epochs": len(curve),
            "best_epoch": 6,
            "parameters": 1_234_567,
        }
        machine = {"seconds": 120, "device": "cpu", "hardware": "Some CPU", "versions": {"torch": "2.0"}}
        result = Result(seed=ref.seed, metric=self.manifest.metric, **job | training | machine | fields)
        self.store.run(ref.id).finish(result)
        if ref.test:
            self.store.run(ref.id).finish(result.model_copy(update={"test": scores}), ref.test)

    def study(self, **spec):
        spec.setdefault("task", "ner" if self.manifest.metric == F1 else "custom")
        return SimpleNamespace(spec=Spec(name="made", **spec))

    def report(self, folder="report", examples=False, **spec):
        folder = self.folder / folder
        return write_report(self.study(**spec), self.manifest, self.store, folder=folder, examples=examples)


def ladder(folder, **fields):
    """`char` is far better than `glove`; `gat` is the same as `char`."""
    made = Made(folder, **fields)
    made.variant("glove", 0.6, components=["words"])
    made.variant("char", 0.8, ["glove"], components=["words", "chars"])
    return made.variant("gat", 0.8, ["char", "glove"], components=["words", "chars", "GAT"])
