"""One live display for a whole study; plain lines where there is no terminal."""

import logging
import time
from datetime import timedelta
from statistics import fmean

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ablate.engine.messages import Outcome, RunRequest
from ablate.store.results import Progress
from ablate.store.store import Store

log = logging.getLogger(__name__)

PLAIN_SECONDS = 60
MAX_ROWS = 16


class Display:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.console = Console(stderr=True)
        self.live: Live | None = None
        self.due = self.finished = self.reused = 0
        self.later = 0
        """Runs that a search has yet to ask for."""
        self.afterwards = 0
        """At most how many runs come after those: finals that wait for a search, and added seeds."""
        self.lengths: dict[str, list[float]] = {"trials": [], "whole": []}
        """The shares of `max_epochs` at which runs ended: all trials, and all that were not pruned."""
        self.longest = 0
        """In epochs. It stands in for `max_epochs` where a script states none."""
        self.work = 0.0
        """The sum of the ended runs' shares."""
        self.timed = self.pace = 0.0
        """The work at the last sign of progress, and the seconds that a whole run took by then."""
        self.started = self.last_line = 0.0
        self.begun: dict[str, float] = {}
        """By run: the share of its epochs that it had before this command took it up."""
        self.opened = time.time()

    def add(self, due: int, *, reused: int) -> None:
        self.due += due
        self.reused += reused
        if due and not self.started:
            self.started = self.last_line = time.monotonic()

    def begin(self, request: RunRequest) -> None:
        self.begun.setdefault(request.job.id, self._share(self.store.run(request.job.id).progress()))

    @property
    def total(self) -> int:
        return self.due + self.later + self.afterwards

    @property
    def count(self) -> str:
        return f"{self.finished}/{'at most ' * (self.total > self.due)}{self.total}"

    def show(self, running: list[RunRequest]) -> None:
        if not log.isEnabledFor(logging.INFO):
            return
        if not self.console.is_interactive and time.monotonic() - self.last_line < PLAIN_SECONDS:
            return
        progress = [self.store.run(request.job.id).progress() for request in running]
        shares = [*map(self._share, progress)]
        head = f"{self.count} runs done"
        if (work := round(self.work + sum(shares) - sum(self.begun.values()), 9)) > 0:
            if work != self.timed:  # An unfinished epoch is not lost time.
                self.timed, self.pace = work, (time.monotonic() - self.started) / work
            left = self.pace * self._work_left(running, shares)
            head += f", about {timedelta(seconds=round(left))} left"
            # Until one has ended, all that is known of a run's length is its `max_epochs`.
            head += "" if self.lengths["whole"] else " if none stops early"
        rows = [_row(request, run) for request, run in zip(running[:MAX_ROWS], progress, strict=False)]
        if not self.console.is_interactive:
            self.last_line = time.monotonic()
            log.info("%s", "; ".join([head, *(" ".join(row).strip() for row in rows)]))
            return
        top, table = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 2))
        top.add_row(ProgressBar(self.total, self.finished + sum(shares), width=30), head)
        for row in rows:
            table.add_row(*map(Text, row))
        if not self.live:
            self.live = Live(console=self.console, auto_refresh=False, transient=True)
            self.live.start()
        self.live.update(Group(top, table), refresh=True)

    def finish(self, request: RunRequest, outcome: Outcome) -> None:
        self.finished += 1
        head = f"[{self.count}] {request.title}"
        folder = self.store.run(request.job.id)
        self._measure(request, outcome, folder.progress())
        if outcome.state == "failed":
            log.warning("%s failed: %s\n  Its log: %s", head, outcome.reason, folder.log)
        elif outcome.state == "pruned":
            log.info("%s: pruned after epoch %d", head, outcome.pruned_at)
        elif request.test and (folder.step() / "result.json").stat().st_mtime < self.opened:
            log.info("%s: trained earlier, now scored on test", head)
        elif (result := folder.result()).dev:
            name = request.metric.name
            epoch = f" at epoch {result.best_epoch} of {result.epochs}" if result.best_epoch else ""
            log.info("%s: dev %s %.4g%s, %.0f s", head, name, result.dev.values[name], epoch, result.seconds)
        elif result.epochs:
            log.info(
                "%s: trained to epoch %d, with no dev score, %.0f s", head, result.epochs, result.seconds
            )
        else:
            log.info("%s: scored", head)

    def close(self) -> None:
        if self.live:
            self.live.stop()
        if self.reused:
            log.info("%d of %d runs were already in the store.", self.reused, self.reused + self.due)

    def _share(self, progress: Progress) -> float:
        most = progress.max_epochs or self.longest
        return (progress.curve[-1].epoch if progress.curve else progress.epochs) / most if most else 0.0

    def _measure(self, request: RunRequest, outcome: Outcome, progress: Progress) -> None:
        if progress.curve and outcome.state == "done":
            self.longest = max(self.longest, progress.curve[-1].epoch)
        share = self._share(progress) or float(outcome.state == "done")
        self.work += share
        if outcome.state == "done":
            self.lengths["whole"].append(share)
        if request.ref.kind == "trial":
            self.lengths["trials"].append(share)

    def _work_left(self, running: list[RunRequest], shares: list[float]) -> float:
        """A run is taken to be as long as the ended ones of its kind that came as far."""

        def length(kind: str, share: float = 0.0) -> float:
            return fmean([ended for ended in self.lengths[kind] if ended >= share] or [max(share, 1.0)])

        kinds = ["trials" if request.ref.kind == "trial" else "whole" for request in running]
        queued = max(self.due - self.finished - len(running), 0)
        return (
            sum(length(kind, share) - share for kind, share in zip(kinds, shares, strict=True))
            + queued * length("trials" if "trials" in kinds else "whole")
            + self.later * length("trials")
            + self.afterwards * length("whole")
        )


def _row(request: RunRequest, progress: Progress) -> list[str]:
    if not progress.curve:
        return [request.title, f"epoch {progress.epochs}" if progress.epochs else "running", ""]
    epoch = f"epoch {progress.curve[-1].epoch}" + (f"/{progress.max_epochs}" if progress.max_epochs else "")
    return [request.title, epoch, f"dev {request.metric.name} {progress.curve[-1].dev:.4g}"]
