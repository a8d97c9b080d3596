"""Stored searches that cannot stand are made again from the stored runs."""

import json

import pytest

from ablate.search.journal import read_storage
from ablate.store.store import Store
from tests.harness.toy_tagger import Toy
from tests.search.test_search import STUDY, search, stored

SETS = "variants.gcn={}", "search.trials=4", "search.sampler=random"


@pytest.fixture
def journal(toy):
    toy.write(STUDY)
    return toy.home / "optuna" / "searches.journal"


def as_released(journal, change=lambda entry, number: None):
    """Trials without their places, as the last release wrote them. `change` may edit one."""
    entries = [json.loads(line) for line in journal.read_bytes().splitlines()]
    for entry in entries:
        if place := entry.get("user_attrs", {}).pop("place", None):
            change(entry, place[1])
    journal.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def test_damage_in_the_middle_is_set_aside_and_mended(toy, journal):
    search(toy, *SETS)
    whole, calls = stored(toy), toy.calls()
    lines = journal.read_bytes().splitlines(keepends=True)
    trial = [index for index, line in enumerate(lines) if b"datetime_start" in line][2]
    as_released(journal)
    released = journal.read_bytes().splitlines(keepends=True)
    for damaged in (
        [*lines[:trial], b"oops\n", *lines[trial + 1 :]],
        [*lines[:trial], b"\0" * len(lines[trial]), *lines[trial + 1 :]],
        [*lines[:trial], b'{"op_code": 44}\n', *lines[trial:]],
        [*lines[:trial], *lines[trial + 1 :]],
        [*lines[: trial + 1], *lines[trial:]],
        [*released[:trial], *released[trial + 1 :]],
        released[1:],
    ):
        journal.write_bytes(content := b"".join(damaged))
        search(toy, *SETS)
        assert (stored(toy), toy.calls(), "A copy is saved" in toy.said) == (whole, calls, True)
        assert content in [path.read_bytes() for path in journal.parent.glob("damaged-*")]
        search(toy, *SETS)
        assert "A copy is saved" not in toy.said


def test_clean_and_merge_lose_nothing_to_a_damaged_journal(toy, journal):
    whole = search(toy, "search.trials=4")
    search(toy, "search.trials=1")
    toy.ablate("clean", "study.yaml", "--yes", sets=[])
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(content := b"".join([*lines[:-3], b"oops\n", *lines[-2:]]))
    first = toy.home
    toy.move_home("other")
    assert f"{journal} is damaged" in toy.ablate("merge", first).err
    assert journal.read_bytes() == content
    assert (search(toy, "search.trials=4"), toy.calls()) == (whole, [])

    toy.move_home(first.name)
    for _ in "damaged", "set aside":
        toy.ablate("clean", "--yes")
        assert len(list(Store(first).runs.iterdir())) == 4
        search(toy, "search.trials=1")


def test_a_released_trial_that_a_device_failed_is_made_again(toy, journal):
    whole = search(toy, "search.trials=4")

    def fail(entry, number):
        if number >= 2:
            entry.update(state=3, value=None, values=None)
            entry["user_attrs"]["reason"] = "AcceleratorError: CUDA error: unspecified launch failure"

    as_released(journal, fail)
    named = "repeated from trial 2 on: its device or worker failed"
    assert named in toy.dry_run("search.trials=4").err
    assert named in toy.ablate("run", "study.yaml", "--shard", "0/2", sets=["search.trials=4"], code=2).err
    assert search(toy, "search.trials=4") == whole
    assert named in toy.said


def test_a_trial_whose_run_is_wrong_is_made_again(toy, journal, monkeypatch):
    whole = search(toy, "search.trials=4")
    wrong = toy.calls()[1]
    path = Store(toy.home).run(wrong).path / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"revision": 0}))
    monkeypatch.setattr(Toy, "known_fault", lambda task, result: "its weights were not restored")
    assert search(toy, "search.trials=4") == whole
    assert f"from trial 1 on: its run {wrong} is wrong" in toy.said
    assert toy.calls()[4:] == [wrong]


def test_a_devices_fault_is_not_charged_to_a_trial(toy, journal, monkeypatch):
    whole, train = search(toy, "search.trials=4"), Toy.train

    def sticky(task, job, loop):
        if len(toy.calls()) >= 2:
            raise RuntimeError("CUDA error: unspecified launch failure")
        return train(task, job, loop)

    toy.move_home("faulty")
    monkeypatch.setattr(Toy, "train", sticky)
    assert len(search(toy, "search.trials=4", code=2).trials) == 2
    assert "unspecified launch failure" in toy.said
    monkeypatch.setattr(Toy, "train", train)
    assert search(toy, "search.trials=4") == whole


def test_a_local_sweep_is_made_again_from_a_job_whose_result_has_changed(toy, journal):
    toy.write(
        "program: study.yaml\nmethod: bayes\nrun_cap: 8\nmetric: {name: dev_f1, goal: maximize}\n"
        "parameters: {train.lr: {min: 0.001, max: 0.1}}",
        "sweep.yaml",
    )

    def sweep(code=0):
        toy.ablate("sweep", "run", "sweep.yaml", "--workers", 0, code=code)
        storage = read_storage(Store(toy.home))
        (study,) = storage.get_all_studies()
        return [(trial.params, trial.value) for trial in storage.get_all_trials(study._study_id)]

    whole = sweep()
    toy.move_home("unlucky")
    toy.write("", "unlucky/broken")
    assert sweep(code=1) == []  # Jobs that all fail alike leave no trial.
    (toy.home / "broken").unlink()
    assert sweep() == whole
