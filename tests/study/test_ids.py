"""A run's id hashes what decides its training, and nothing else."""

import shutil

import pytest

from ablate.api.designs import design_of
from ablate.study.file.loading import load
from ablate.study.plan import Plan
from tests.harness.studies import TINY

CORPUS = "Colon\tB-Disease\ncancer\tI-Disease\nspreads\tO\n\n"
STUDY = TINY.replace("sample", "{name: mine, train: train.tsv, dev: dev.tsv, test: test.tsv}")


@pytest.fixture
def ids(lab):
    for split in "train", "dev", "test":
        lab.write(f"{CORPUS}{split}\tO\n", f"{split}.tsv")

    def ids(variants, *sets, file="study.yaml"):
        lab.write(f"{STUDY}variants: {{{variants}}}", file)
        return [run.job.id for run in Plan(design_of(load(file, sets))).fixed()]

    return ids


def test_ids_stay_what_they_were_at_release(ids):
    """If these change, every user's store trains again."""
    pinned = ["db5a6ba953fe4a9f", "3247296a777baa1b", "18af3673d95b0b06", "0fb8475ea40efb0e"]
    assert ids("glove: , char: , gcn: , gat: ", "seeds=1") == pinned


@pytest.mark.parametrize(
    ("variants", "sets"),
    [
        ("renamed: {model: gcn, label: Ours}", ["name=other", "notes=words", "datasets.0.name=yours"]),
        ("gcn: ", ["graph.heads=3", "parser=unused"]),
        ("gcn: ", ["graph.layers=2", "graph.activation=relu", "lstm.dropout=0.5"]),
        ("gcn: ", ["evaluate=dev", "wandb.project=other"]),
        ("gcn: {train.lr: 0.001}", ["train.lr=0.5"]),
        ("char: {graph.layer: gcn}", []),
    ],
    ids=["names", "unused settings", "defaults stated", "scoring", "where it is stated", "another preset"],
)
def test_what_leaves_an_id_alone(ids, variants, sets):
    assert ids(variants, *sets) == ids("gcn: ")


@pytest.mark.parametrize("override", ["graph.layers=3", "train.lr=0.002", "threads=2", "seeds=[5, 6]"])
def test_what_changes_an_id(ids, override):
    assert not set(ids("gcn: ", override)) & set(ids("gcn: "))


def test_a_whole_number_is_the_same_as_its_float(ids):
    assert ids("gcn: ", "train.clip=5") == ids("gcn: ", "train.clip=5.0")


def test_a_further_seed_adds_one_id(ids):
    assert ids("gcn: ", "seeds=3")[:-1] == ids("gcn: ")


def test_the_contents_of_train_and_dev_count_but_not_their_place_nor_test(ids, lab):
    first = ids("gcn: ")
    lab.write(CORPUS, "test.tsv")
    (lab.folder / "moved").mkdir()
    for split in "train", "dev", "test":
        shutil.copy(f"{split}.tsv", "moved")
    lab.move_home("another")
    assert ids("gcn: ", file="moved/study.yaml") == first
    lab.write(CORPUS, "dev.tsv")
    second = ids("gcn: ")
    lab.write(CORPUS, "train.tsv")
    assert len({*first, *second, *ids("gcn: ")}) == 6
