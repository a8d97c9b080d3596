"""The driver: hands out what the store lacks, until every request has an outcome."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from types import TracebackType
from typing import Self

from ablate.engine import machine
from ablate.engine.display import Display
from ablate.engine.executors.local import Executor, InProcess, Pool
from ablate.engine.failures import Failures
from ablate.engine.messages import Outcome, RunRequest
from ablate.engine.worker import flaw, settled
from ablate.errors import RunError
from ablate.store.manifest import by_run
from ablate.store.store import Store
from ablate.study.task import Backlog
from ablate.tracking.protocol import Tracker

log = logging.getLogger(__name__)

ATTEMPTS = 3
"""How often a run may lose its worker, with no epoch finished in between, before it has failed."""
POLL_SECONDS = 0.5


@dataclass
class Submission:
    """Requests that were submitted together."""

    requests: Sequence[RunRequest]
    known: dict[int, Outcome]
    """The outcomes so far, by the request's index."""

    @property
    def ended(self) -> bool:
        return len(self.known) == len(self.requests)

    @property
    def outcomes(self) -> list[Outcome]:
        return [self.known[index] for index in range(len(self.requests))]

    def ready(self, index: int) -> bool:
        """Whether every request for a run that this one needs has an outcome."""
        return all(at in self.known for run in self.requests[index].job.needs for at in self._places[run])

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for index, request in enumerate(self.requests):
            places[request.ref.id].append(index)
        return places


Place = tuple[Submission, int]


class Runner:
    def __init__(
        self,
        store: Store,
        start_executor: Callable[[], Executor],
        trackers: Sequence[Tracker] = (),
        backlog: Backlog | None = None,
        workers: int | None = None,
    ) -> None:
        """The executor starts only when there is something to train.

        The `backlog` gets the cores that no run takes: of this machine's, and of no more than `workers`.
        """
        self.backlog, self.workers = backlog or Backlog(), workers
        self.store, self.start_executor, self.trackers = store, start_executor, list(trackers)
        self.executor: Executor | None = None
        self.display = Display(store)
        self.failures = Failures()
        self.warned: set[str] = set()
        self.losses: dict[str, tuple[int, int]] = {}
        """By run: the epochs that it had when it last lost its worker, and how often that happened there."""
        self.waiting: deque[Place] = deque()
        self.running: dict[Future[Outcome], Place] = {}
        self.held: list[Place] = []
        """Runs that someone else is training. They are tried again at the next poll."""
        self.blocked: list[Place] = []
        """Runs that wait for their inputs, or for the runs that they need."""
        self.next_poll = 0.0
        self.counted: set[str] = set()
        self.due: set[str] = set()
        """Of the runs that the display has counted, those that it waits for."""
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
            self.cleanup.callback(self.backlog.close)
            self.display.close()

    def run(self, requests: Sequence[RunRequest]) -> list[Outcome]:
        """The outcome of each one: `done`, `pruned` or `failed`.

        Raises RunError if the machine fails, and SameError if the first runs show that none can work.
        """
        self.counted.clear()
        batch = self.submit(requests)
        while not batch.ended:
            self.step()
        return batch.outcomes

    def submit(self, requests: Sequence[RunRequest]) -> Submission:
        """Queue the requests behind all others, needed runs first. `step` carries them out."""
        batch, needed = Submission(requests, {}), {run for request in requests for run in request.job.needs}

        def turn(index: int) -> tuple[bool, bool, bool]:
            request = requests[index]
            first = request.ref.id in needed
            # Of two requests for a needed run, the one that also scores it leaves nothing for the other.
            return not first, first and bool(request.job.needs), first and not request.test

        places = []
        for index in sorted(range(len(requests)), key=turn):
            if batch.ready(index) and (known := settled(requests[index])):
                batch.known[index] = known
            else:
                places.append((batch, index))
        self.waiting.extend(places)
        self.failures.hopeful |= bool(batch.known)
        new = by_run(request.ref for request in requests).keys() - self.counted
        due = new & {requests[index].job.id for _, index in places}
        self.display.add(len(due), reused=len(new - due))
        self.counted |= new
        self.due |= due
        return batch

    def step(self) -> None:
        """Fill the free workers, and for a moment make inputs or wait for outcomes."""
        self._hand_out()
        self.display.show([batch.requests[index] for batch, index in [*self.running.values(), *self.held]])
        patience = 0 if self.backlog.pending else POLL_SECONDS
        if self.backlog.pending:
            self._make_inputs()
        elif not self.running and self.held:
            time.sleep(POLL_SECONDS)
        for future in wait(self.running, patience, FIRST_COMPLETED).done:
            self._receive(*self.running.pop(future), future.result())

    def finish_inputs(self) -> None:
        """Make those that no run has waited for. A report reads the inputs of stored runs too."""
        while self.backlog.pending:
            self._make_inputs()

    def _make_inputs(self) -> None:
        here = self.running.values() if isinstance(self.executor, Pool) else ()
        self.backlog.advance(self._cores - sum(batch.requests[index].job.threads for batch, index in here))

    @cached_property
    def _cores(self) -> int:
        usable = machine.usable_cores()
        return min(self.workers or usable, usable)

    def _ready(self, place: Place) -> bool:
        (batch, index), pending = place, self.backlog.pending
        lacking = pending and any(key in pending for key in batch.requests[index].inputs)
        return not lacking and batch.ready(index)

    def _hand_out(self) -> None:
        self.executor = self.executor or self.start_executor()
        if self.held and time.monotonic() >= self.next_poll:
            self.waiting.extend(self.held)
            self.held, self.next_poll = [], time.monotonic() + POLL_SECONDS
        self.waiting.extendleft(filter(self._ready, self.blocked[::-1]))
        self.blocked = [place for place in self.blocked if not self._ready(place)]
        while self.waiting and len(self.running) < self.executor.capacity:
            if not (place := self._next()):
                break
            batch, index = place
            request = batch.requests[index]
            ours = any(other.requests[at].job.id == request.job.id for other, at in self.running.values())
            if not self._ready(place):
                self.blocked.append(place)
            elif ours or self.store.run(request.job.id).locked():
                self.held.append(place)
            elif known := settled(request):
                batch.known[index], self.failures.hopeful = known, True
                if request.job.id in self.due:
                    self.due.remove(request.job.id)
                    self.display.add(-1, reused=1)
            else:
                if request.job.id not in self.due:
                    self.due.add(request.job.id)
                    self.display.add(1, reused=0)
                if found := flaw(request):
                    self._warn([found.warning])
                self._check_precision(request)
                if self.store.run(request.job.id).failure() is not None:
                    self.failures.again.add(request.job.id)
                self.display.begin(request)
                request.trackers = self.trackers
                self.running[self.executor.submit(request)] = place

    def _next(self) -> Place | None:
        for at, (batch, index) in enumerate(self.waiting):
            if self.failures.worth_trying(batch.requests[index]):
                del self.waiting[at]
                return batch, index
        if self.running or self.held or self.backlog.pending:
            return None
        self.waiting.clear()
        raise self.failures.error()

    def _receive(self, batch: Submission, index: int, outcome: Outcome) -> None:
        request = batch.requests[index]
        self._warn(outcome.warnings, f"{request.title}: ")
        if outcome.state == "halted":
            raise RunError(outcome.reason)
        if outcome.state == "lost":
            outcome = self._after_loss(request, outcome)
        if outcome.state in ("busy", "lost"):
            self.held.append((batch, index))
        else:
            batch.known[index] = outcome
            self.due.discard(request.job.id)
            self.display.finish(request, self.failures.note(request, outcome))

    def _after_loss(self, request: RunRequest, outcome: Outcome) -> Outcome:
        folder = self.store.run(request.job.id)
        epochs, (before, losses) = folder.epochs(), self.losses.get(request.job.id, (0, 0))
        losses = 1 if epochs > before else losses + 1
        self.losses[request.job.id] = max(epochs, before), losses
        if outcome.last_lines:
            log.warning("%s: its worker's last output:\n  %s", request.title, "\n  ".join(outcome.last_lines))
        if losses < ATTEMPTS:
            log.warning("%s: %s Trying again from its last epoch.", request.title, outcome.reason)
            return outcome
        reason = f"{outcome.reason} This happened {losses} times."
        # Other failed runs are tried again by the next command, but a search would remember this one.
        if outcome.device_fault == "device" and request.ref.kind in ("trial", "sweep"):
            raise RunError(
                f"{request.title}: {reason} No trial is recorded as failed for it. Check the device, or use "
                "fewer --workers, smaller batches or --device cpu, and run the command again: "
                "finished work is kept."
            )
        folder.fail(reason)
        return Outcome(state="failed", reason=reason)

    def _check_precision(self, request: RunRequest) -> None:
        if isinstance(self.executor, Pool | InProcess):
            self._warn(machine.misfits(request.bfloat16, request.device))

    def _warn(self, warnings: list[str], title: str = "") -> None:
        """Each once, for the first run that has it. The report names the others."""
        for warning in warnings:
            if (text := warning.removeprefix(title)) not in self.warned:
                self.warned.add(text)
                log.warning("%s", warning)
