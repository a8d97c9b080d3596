"""The display of a study's progress, with and without a terminal."""

import io
import logging

import pytest
from rich.console import Console

from ablate.api.designs import design_of
from ablate.engine import display
from ablate.engine.messages import Outcome, request_for
from ablate.store.results import Epoch, Progress
from ablate.study.file.loading import load
from ablate.study.plan import Plan
from tests.harness.studies import TINY


@pytest.fixture
def halfway(lab, caplog, monkeypatch):
    """A display of two runs, of which one has had two of its four epochs in a minute."""
    lab.write(TINY + "variants: {'[b]ours': {model: char}}")
    design = design_of(load("study.yaml"))
    requests = [request_for(run, design, "cpu") for run in Plan(design).fixed()]
    curve = [Epoch(epoch=1, loss=1, dev=30), Epoch(epoch=2, loss=1, dev=61.5)]
    design.task.store.run(requests[0].job.id).advance(Progress(curve=curve, max_epochs=4))
    monkeypatch.setattr(logging.getLogger("ablate"), "propagate", True)
    caplog.set_level(logging.INFO, "ablate")
    caplog.clear()
    clock = iter([1.0])
    monkeypatch.setattr(display.time, "monotonic", lambda: next(clock, 61.0))
    shown = display.Display(design.task.store)
    shown.add(2, reused=0)
    return shown, requests


def test_a_terminal_has_one_live_display(halfway, caplog, monkeypatch):
    shown, requests = halfway
    monkeypatch.setenv("TERM", "xterm")
    shown.console = Console(file=io.StringIO(), force_terminal=True, width=100)
    shown.show(requests)
    shown.close()
    screen = " ".join(shown.console.file.getvalue().split())
    assert "0/2 runs done, about 0:03:00 left" in screen
    assert "sample [b]ours seed 0 epoch 2/4 dev f1 61.5" in screen
    assert not caplog.messages


def test_without_one_there_is_a_plain_line_a_minute(halfway, caplog):
    shown, requests = halfway
    shown.console = Console(file=io.StringIO(), force_terminal=False)
    shown.show(requests)
    shown.show(requests)
    assert caplog.messages == [
        "0/2 runs done, about 0:03:00 left if none stops early; "
        "sample [b]ours seed 0 epoch 2/4 dev f1 61.5; sample [b]ours seed 1 running"
    ]
    assert not shown.console.file.getvalue()


def test_the_time_left_takes_no_credit_for_epochs_from_before_a_resume(halfway, caplog):
    shown, requests = halfway
    shown.console = Console(file=io.StringIO(), force_terminal=False)
    shown.begin(requests[0])
    curve = [Epoch(epoch=number, loss=1, dev=50) for number in (1, 2, 3)]
    shown.store.run(requests[0].job.id).advance(Progress(curve=curve, max_epochs=4))
    shown.show(requests)
    assert caplog.messages[0].startswith("0/2 runs done, about 0:05:00 left ")


def test_the_time_left_does_not_grow_during_an_epoch(halfway, caplog, monkeypatch):
    shown, requests = halfway
    shown.console = Console(file=io.StringIO(), force_terminal=False)
    shown.show(requests)
    monkeypatch.setattr(display.time, "monotonic", lambda: 121.0)
    shown.show(requests)
    curve = [Epoch(epoch=number, loss=1, dev=50) for number in (1, 2, 3)]
    shown.store.run(requests[0].job.id).advance(Progress(curve=curve, max_epochs=4))
    monkeypatch.setattr(display.time, "monotonic", lambda: 181.0)
    shown.show(requests)
    assert [line.split()[4] for line in caplog.messages] == ["0:03:00", "0:03:00", "0:05:00"]


def test_the_time_left_allows_for_early_stops(halfway, caplog):
    shown, requests = halfway
    shown.console = Console(file=io.StringIO(), force_terminal=False)
    shown._measure(requests[0], Outcome(state="done"), shown.store.run(requests[0].job.id).progress())
    shown.finished = 1
    shown.show(requests[1:])
    assert caplog.messages[-1].startswith("1/2 runs done, about 0:01:00 left;")


def test_trials_are_taken_to_be_pruned_and_the_finals_are_not(halfway, caplog):
    shown, requests = halfway
    shown.console = Console(file=io.StringIO(), force_terminal=False)
    for request in requests:
        request.ref.kind = "trial"
    shown.later, shown.afterwards = 2, 3
    shown.finish(requests[0], Outcome(state="pruned", pruned_at=2))
    shown.show(requests[1:])
    # Three more trials of a minute, and three finals of two.
    assert caplog.messages[-1].startswith("1/at most 7 runs done, about 0:09:00 left if none stops early;")
