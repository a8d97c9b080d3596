"""Carry out one order. Every executor calls this, and calling it twice does no harm."""

import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TextIO

from filelock import Timeout

from ablate.engine import machine
from ablate.engine.orders import Order, Outcome
from ablate.engine.pruning import Pruned
from ablate.engine.tracking import Tracker
from ablate.study.errors import InputError, RunError
from ablate.study.results import Epoch, Result
from ablate.study.run_folder import RunFolder
from ablate.study.store import Store
from ablate.study.task import Task


def settled(order: Order) -> Outcome | None:
    """The outcome, if the store already holds it. A stored curve meets the pruner just as a new one would."""
    folder = Store(order.home).run(order.job.id)
    if order.pruner:
        try:
            order.pruner.check(folder.result().curve if folder.done() else folder.progress().curve)
        except Pruned as pruned:
            return Outcome(state="pruned", pruned_at=pruned.epoch)
    return Outcome(state="done") if folder.done(order.use.test) else None


def execute(order: Order, *, capture: bool = True) -> Outcome:
    """`capture` sends all that this process prints to the run's log."""
    folder = Store(order.home).run(order.job.id)
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        with folder.lock().acquire(blocking=False):
            return settled(order) or _attempt(order, folder, capture)
    except Timeout:
        return Outcome(state="busy")
    except OSError as error:
        return Outcome(state="failed", reason=_reason(error))


def _attempt(order: Order, folder: RunFolder, capture: bool) -> Outcome:
    folder.forget_failure()
    with (
        folder.log.open("a", encoding="utf-8", buffering=1) as log,
        _output_to(log) if capture else nullcontext(),
    ):
        tracker = Tracker(order)
        try:
            warnings = _work(order, folder, tracker)
            outcome = Outcome(state="done", warnings=warnings)
        except Pruned as pruned:
            outcome = Outcome(state="pruned", pruned_at=pruned.epoch)
        except Exception as error:
            outcome = Outcome(state="failed", reason=_reason(error))
            with suppress(OSError):  # The disk may be what failed.
                traceback.print_exc(file=log)
                folder.fail(outcome.reason)
        tracker.finish(outcome, folder.result(order.use.test) if outcome.state == "done" else None)
    outcome.warnings += tracker.warnings
    return outcome


def _work(order: Order, folder: RunFolder, tracker: Tracker) -> list[str]:
    from ablate.engine.fit import LightningLoop, set_up

    job = order.job
    task: Task = pkgutil.resolve_name(order.task)(Store(order.home))
    device = machine.pick_device(order.device)
    warnings = []

    def on_epoch(curve: list[Epoch]) -> None:
        tracker.log_curve(curve)
        if order.pruner:
            order.pruner.check(curve, start=len(curve))

    if not folder.done():
        set_up(job)
        loop = LightningLoop(job, folder, order.metric, device, on_epoch)
        training = task.train(job, loop)
        folder.finish(
            Result(
                **job.model_dump(),
                **training.model_dump(),
                metric=order.metric,
                seconds=loop.seconds,
                device=device,
                hardware=machine.hardware(device),
                versions=machine.versions(),
            )
        )
        warnings = loop.warnings
    for leftover in folder.checkpoint, *folder.path.glob(".*.draft"):
        leftover.unlink(missing_ok=True)
    if order.test:
        set_up(job)
        scores = task.score(job, order.test, device)
        scored = folder.result().model_copy(update={"test": scores, "test_inputs": order.test.inputs})
        folder.finish(scored, order.test.key)
    return warnings


@contextmanager
def _output_to(log: TextIO) -> Iterator[None]:
    """By descriptor, since libraries hold on to the streams that they found when imported."""
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    for descriptor in originals:
        os.dup2(log.fileno(), descriptor)
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


def _reason(error: Exception) -> str:
    if isinstance(error, RunError | InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}. Check the space and the permissions of ABLATE_HOME, and run again."
    return f"{type(error).__name__}: {error}"
