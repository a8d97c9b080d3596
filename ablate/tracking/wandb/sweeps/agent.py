"""A job that a W&B agent started. A worker trains, and this process keeps the job's one W&B run."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

from ablate.engine.executors.local import Executor
from ablate.engine.messages import Outcome, RunRequest
from ablate.engine.runner import POLL_SECONDS, Runner
from ablate.store.history import Row
from ablate.store.manifest import Manifest
from ablate.store.store import Store
from ablate.study.file.wandb_spec import WandbSpec
from ablate.tracking.wandb import client
from ablate.tracking.wandb.tracker import WandbRun, WandbTracker

log = logging.getLogger(__name__)


class Terminated(BaseException):
    """The job was told to end: by W&B, or by a scheduler that wants its machine."""


def carry_out(
    request: RunRequest, spec: WandbSpec, manifest: Manifest, start_executor: Callable[[], Executor]
) -> Outcome:
    """A job that W&B stops is `pruned`. One that is pre-empted is `lost`, and goes back to the sweep's queue.

    An agent stops a job by SIGTERM, as a scheduler does, so the signal alone does not tell which it is.
    """
    store = Store(request.home)
    folder, agent = store.run(request.job.id), os.getppid()
    over, stopped = threading.Event(), threading.Event()
    store.add_sweep_ref(manifest, request.ref)

    def on_stop() -> None:
        stopped.set()
        signal.raise_signal(signal.SIGTERM)

    mirror = WandbRun(WandbTracker(home=store.home, spec=spec), request, on_stop)

    sent = 0

    def pass_on(rows: Iterable[Row]) -> None:
        nonlocal sent
        for row in islice(rows, sent, None):
            mirror.log(*row)
            sent += 1

    def follow() -> None:
        while not over.wait(POLL_SECONDS):
            if (curve := folder.progress().curve) != mirror.curve:
                pass_on(folder.history.rows())
            mirror.log_curve(curve)
            if os.getppid() != agent:
                signal.raise_signal(signal.SIGTERM)

    def stop(number: int, frame: object) -> None:
        if not over.is_set():
            over.set()
            raise Terminated if number == signal.SIGTERM else KeyboardInterrupt

    follower = threading.Thread(target=follow, daemon=True)
    outcome = Outcome(state="lost", reason="It was interrupted.")
    try:
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, stop)
        follower.start()
        # What a module logs with W&B's own client reaches the history, and from there the job's run.
        host = WandbTracker(home=store.home, spec=spec.model_copy(update={"mode": "disabled"}))
        with Runner(store, start_executor, [host]) as runner:
            (outcome,) = runner.run([request])
            over.set()
    except Terminated:
        if folder.done():
            outcome = Outcome(state="done")
        elif stopped.is_set() or client.stop_requested(store, mirror.run):
            outcome = Outcome(state="pruned", pruned_at=folder.epochs())
            store.add_sweep_ref(manifest, request.ref.model_copy(update={"pruned": True}))
            log.info("%s: stopped by W&B after epoch %d", request.title, outcome.pruned_at)
        else:
            outcome = Outcome(state="lost", reason=f"It was pre-empted after epoch {folder.epochs()}.")
            # W&B requeues a run that is marked so and then ends with an exit code other than 0.
            with suppress(Exception):
                if mirror.run:
                    client.in_time(mirror.run.mark_preempting)
    finally:
        over.set()
        if follower.is_alive():
            follower.join()
        curve = folder.result().curve if folder.done() else folder.progress().curve
        pass_on(folder.history.with_curve(curve, request.metric.name))
        mirror.log_curve(curve)
        for warning in mirror.finish(outcome, folder.result() if outcome.state == "done" else None):
            log.warning("%s", warning)
    return outcome
