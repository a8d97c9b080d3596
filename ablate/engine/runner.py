"""The driver: hands out what the store lacks, until every order has an outcome."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from types import TracebackType
from typing import Self

from ablate.engine import machine
from ablate.engine.display import Display
from ablate.engine.executors import Executor, InProcess, Pool
from ablate.engine.orders import Order, Outcome
from ablate.engine.worker import settled
from ablate.study.errors import RunError
from ablate.study.store import Store

log = logging.getLogger(__name__)

ATTEMPTS = 3
"""How often a run may lose its worker, with no epoch finished in between, before it has failed."""
POLL_SECONDS = 0.5
NO_BFLOAT16 = (
    "This processor has no bfloat16, so emulating it is slower than float32. "
    "Use --set train.precision=float32, which makes other runs."
)


class Runner:
    def __init__(self, store: Store, start_executor: Callable[[], Executor]) -> None:
        """The executor starts only when there is something to train."""
        self.store, self.start_executor = store, start_executor
        self.executor: Executor | None = None
        self.display = Display(store)
        self.warned: set[str] = set()
        self.losses: dict[str, tuple[int, int]] = {}
        """By run: the epochs that it had when it last lost its worker, and how often that happened there."""
        self.cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.cleanup.enter_context(self.store.in_use())
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self.cleanup:
            if self.executor:
                self.cleanup.callback(self.executor.close)
            self.display.close()

    def run(self, orders: Sequence[Order]) -> list[Outcome]:
        """The outcome of each order: `done`, `pruned` or `failed`. Raises RunError if the store fails."""
        outcomes = {index: known for index, order in enumerate(orders) if (known := settled(order))}
        waiting = deque(index for index in range(len(orders)) if index not in outcomes)
        # One run can fill several places in a plan, and is counted once.
        due = {orders[index].job.id for index in waiting}
        self.display.add(len(due), reused=len({order.job.id for order in orders} - due))
        running: dict[Future[Outcome], int] = {}
        held: list[int] = []  # Runs that someone else is training. They are tried again at the next poll.
        next_poll = 0.0
        while waiting or running or held:
            self.executor = self.executor or self.start_executor()
            if held and time.monotonic() >= next_poll:
                waiting.extend(held)
                held, next_poll = [], time.monotonic() + POLL_SECONDS
            while waiting and len(running) < self.executor.capacity:
                order = orders[index := waiting.popleft()]
                ours = any(orders[other].job.id == order.job.id for other in running.values())
                if ours or self.store.run(order.job.id).locked():
                    held.append(index)
                elif known := settled(order):
                    outcomes[index] = known
                    if order.job.id in due:
                        due.remove(order.job.id)
                        self.display.add(-1, reused=1)
                else:
                    if order.job.id not in due:
                        due.add(order.job.id)
                        self.display.add(1, reused=0)
                    self._check_precision(order)
                    self.display.begin(order)
                    running[self.executor.submit(order)] = index
            self.display.show([orders[index] for index in [*running.values(), *held]])
            if not running and held:
                time.sleep(POLL_SECONDS)
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                order, outcome = orders[index := running.pop(future)], future.result()
                self._warn(outcome.warnings)
                if outcome.state == "halted":
                    raise RunError(outcome.reason)
                if outcome.state == "lost":
                    outcome = self._after_loss(order, outcome)
                if outcome.state in ("busy", "lost"):
                    held.append(index)
                else:
                    outcomes[index] = outcome
                    due.discard(order.job.id)
                    self.display.finish(order, outcome)
        return [outcomes[index] for index in range(len(orders))]

    def _after_loss(self, order: Order, outcome: Outcome) -> Outcome:
        folder = self.store.run(order.job.id)
        epochs, (before, losses) = folder.epochs(), self.losses.get(order.job.id, (0, 0))
        losses = 1 if epochs > before else losses + 1
        self.losses[order.job.id] = max(epochs, before), losses
        if losses < ATTEMPTS:
            log.warning("%s: %s Trying again from its last epoch.", order.title, outcome.reason)
            return outcome
        reason = f"{outcome.reason} This happened {losses} times."
        folder.fail(reason)
        return Outcome(state="failed", reason=reason)

    def _check_precision(self, order: Order) -> None:
        reduced = order.job.settings.get("train", {}).get("precision") == "bfloat16"
        if reduced and isinstance(self.executor, Pool | InProcess) and machine.lacks_bfloat16(order.device):
            self._warn([NO_BFLOAT16])

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in self.warned:
                self.warned.add(warning)
                log.warning("%s", warning)
