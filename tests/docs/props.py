"""The files that the docs suppose a reader to have, and small stand-ins for the catalogue's corpora."""

import json
import shutil
from pathlib import Path

from ablate.store.files import digest
from tests.harness.studies import TINY
from tests.needs import ROOT

SCRIPT = """\
import argparse, json
parser = argparse.ArgumentParser()
for flag in "--seed", "--lr", "--dropout":
    parser.add_argument(flag, type=float)
args = parser.parse_args()
print(json.dumps({"val_accuracy": 90 + args.seed, "test_accuracy": 90 + args.seed + args.dropout}))
"""
NETS = """\
import pytorch_lightning as pl
from torch import nn

class MLP(nn.Module):
    def __init__(self, hidden: int, activation: type[nn.Module]): ...

class Classifier(pl.LightningModule):
    def __init__(self, net: nn.Module, optimizer): ...
    def training_step(self, batch): ...
    def test_step(self, batch): ...
    def configure_optimizers(self): ...

class Data(pl.LightningDataModule):
    def train_dataloader(self): ...
    def test_dataloader(self): ...
"""


def documents(split, count):
    """The first of the sample corpus."""
    text = (ROOT / "ablate/resources/sample" / f"{split}.tsv").read_text(encoding="utf-8")
    return "-DOCSTART-".join(text.split("-DOCSTART-")[: count + 1])


def trees(corpus):
    """As CoNLL-U, with each word headed by the one before."""
    sentences = [block.splitlines() for block in corpus.split("\n\n") if "-DOCSTART-" not in block]
    return "\n".join(
        "".join(f"{n + 1}\t{row.split()[0]}\t_\tX\t_\t_\t{n}\tdep\t_\t_\n" for n, row in enumerate(rows))
        for rows in sentences
    )


SPLITS = {"train": documents("train", 10), "dev": documents("dev", 2), "test": documents("test", 2)}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def furnish(folder):
    for name in "examples", "sweeps", "reports":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("figures", "*.html"))
    train, dev, test = SPLITS.values()
    files = {f"{split}.tsv": text for split, text in SPLITS.items()}
    files |= {"corpus.tsv": train, "gold/a.conllu": trees(train), "2023.tsv": train, "2024/a.tsv": dev}
    files |= dict.fromkeys(["clinic.tsv", "gold.tsv", "predicted.tsv"], test)
    for seed, predicted in enumerate([test, test.replace("B-Chemical", "B-Disease")]):
        files |= {f"system-{side}/{seed}.tsv": predicted for side in "ab"}
        for dataset in "ncbi-disease", "jnlpba":
            files |= {f"theirs/{dataset}/{seed}.tsv": predicted, f"rules/{dataset}.tsv": predicted}
    for number in range(10):
        for name, kind in ("brat", "Disease"), ("notes", "Disorder"):
            files[f"{name}/{number}.txt"] = f"Flu struck {number} times."
            files[f"{name}/{number}.ann"] = f"T1\t{kind} 0 3\tFlu\n"
    files |= dict.fromkeys(["notes.txt", "abstracts/1.txt"], "She took aspirin for asthma.")
    runs = [(model, task, seed) for model in ("baseline", "ours") for task in "ab" for seed in range(3)]
    files["runs.csv"] = "model,task,seed,lr,test_acc,val_loss\n" + "".join(
        f"{model},{task},{seed},0.001,{80 + len(model) + seed},0.{len(model)}{seed}\n"
        for model, task, seed in runs
    )
    files["answers.jsonl"] = "\n".join(
        json.dumps({"model": model, "question_id": number, "correct": number % len(model) > 0})
        for model in ("baseline", "ours")
        for number in range(20)
    )
    files |= {"train.py": SCRIPT, "nets.py": NETS}
    files |= {f"examples/script/{name}.csv": name for name in ("small", "large")}
    write(folder, files | {"study.yaml": TINY + "variants: {glove: {}, char: {against: glove}}\n"})


def small_corpus(listing, store):
    """In place of `Listing.paths`: a few documents. A corpus that is downloaded has proteins, as JNLPBA."""
    kind = "protein" if listing.downloads else "Chemical"
    folder = Path(store.home).parent / "catalogue" / digest(listing.credit)
    train = SPLITS["train"] + f"{folder.name}\tO\n\n"  # So that no two corpora are the same.
    texts = SPLITS | {"train": train, "all": train, "trees": trees(train)}
    names = {key: f"{key}.{'conllu' if key == 'trees' else 'tsv'}" for key in listing.downloads or SPLITS}
    write(folder, {name: texts[key].replace("Chemical", kind) for key, name in names.items()})
    return {key: [folder / name] for key, name in names.items()}
