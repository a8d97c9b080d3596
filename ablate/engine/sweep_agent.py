"""A job that a W&B agent started. A worker trains, and this process keeps the job's one W&B run."""

import logging
import os
import signal
import threading
from collections.abc import Callable

from ablate.engine.executors import Executor
from ablate.engine.orders import Order, Outcome
from ablate.engine.runner import POLL_SECONDS, Runner
from ablate.engine.tracking import Tracker
from ablate.study.manifest import Manifest
from ablate.study.store import Store
from ablate.study.wandb_spec import WandbSpec

log = logging.getLogger(__name__)


class Stopped(BaseException):
    """W&B has ended the job."""


def carry_out(order: Order, manifest: Manifest, start_executor: Callable[[], Executor]) -> Outcome:
    """W&B stops a job through its agent, by SIGTERM, or through its run. Either makes it `pruned`."""
    store = Store(order.home)
    folder, over, agent = store.run(order.job.id), threading.Event(), os.getppid()
    store.add_sweep_use(manifest, order.use)
    tracker = Tracker(order, on_stop=lambda: signal.raise_signal(signal.SIGTERM))

    def follow() -> None:
        while not over.wait(POLL_SECONDS):
            tracker.log_curve(folder.progress().curve)
            if os.getppid() != agent:
                signal.raise_signal(signal.SIGINT)

    def stop(number: int, frame: object) -> None:
        if not over.is_set():
            over.set()
            raise Stopped if number == signal.SIGTERM else KeyboardInterrupt

    follower = threading.Thread(target=follow, daemon=True)
    outcome = Outcome(state="lost", reason="It was interrupted.")
    try:
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, stop)
        follower.start()
        with Runner(store, start_executor) as runner:
            (outcome,) = runner.run([order.model_copy(update={"wandb": WandbSpec(mode="disabled")})])
            over.set()
    except Stopped:
        outcome = Outcome(state="done" if folder.done() else "pruned", pruned_at=folder.epochs())
        if outcome.state == "pruned":
            store.add_sweep_use(manifest, order.use.model_copy(update={"pruned": True}))
            log.info("%s: stopped by W&B after epoch %d", order.title, outcome.pruned_at)
    finally:
        over.set()
        if follower.is_alive():
            follower.join()
        tracker.log_curve(folder.progress().curve)
        tracker.finish(outcome, folder.result() if outcome.state == "done" else None)
        for warning in tracker.warnings:
            log.warning("%s", warning)
    return outcome
