"""One live display for a whole study; plain lines where there is no terminal."""

import logging
import time
from datetime import timedelta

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
        self.begun.setdefault(request.job.id, _share(self.store.run(request.job.id).progress()))

    def show(self, running: list[RunRequest]) -> None:
        if not log.isEnabledFor(logging.INFO):
            return
        if not self.console.is_interactive and time.monotonic() - self.last_line < PLAIN_SECONDS:
            return
        progress = [self.store.run(request.job.id).progress() for request in running]
        work = self.finished + sum(map(_share, progress))
        total = self.due + self.later
        searching = any(request.ref.kind == "trial" for request in running)
        head = f"{self.finished}/{total} {'trial ' * searching}runs done"
        if (own_work := round(work - sum(self.begun.values()), 9)) > 0:
            left = (time.monotonic() - self.started) * max(total - work, 0) / own_work
            head += f", about {timedelta(seconds=round(left))} left"
            # Until one has ended, all that is known of a run's length is its `max_epochs`.
            head += "" if self.finished else " if none stops early"
        rows = [_row(request, run) for request, run in zip(running[:MAX_ROWS], progress, strict=False)]
        if not self.console.is_interactive:
            self.last_line = time.monotonic()
            log.info("%s", "; ".join([head, *(" ".join(row).strip() for row in rows)]))
            return
        top, table = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 2))
        top.add_row(ProgressBar(total, work, width=30), head)
        for row in rows:
            table.add_row(*map(Text, row))
        if not self.live:
            self.live = Live(console=self.console, auto_refresh=False, transient=True)
            self.live.start()
        self.live.update(Group(top, table), refresh=True)

    def finish(self, request: RunRequest, outcome: Outcome) -> None:
        self.finished += 1
        head = f"[{self.finished}/{self.due + self.later}] {request.title}"
        folder = self.store.run(request.job.id)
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
        else:
            log.info("%s: scored", head)

    def close(self) -> None:
        if self.live:
            self.live.stop()
        if self.reused:
            log.info("%d of %d runs were already in the store.", self.reused, self.reused + self.due)


def _share(progress: Progress) -> float:
    return progress.curve[-1].epoch / progress.max_epochs if progress.curve and progress.max_epochs else 0.0


def _row(request: RunRequest, progress: Progress) -> list[str]:
    if not progress.curve:
        return [request.title, "starting", ""]
    epoch = f"epoch {progress.curve[-1].epoch}" + (f"/{progress.max_epochs}" if progress.max_epochs else "")
    return [request.title, epoch, f"dev {request.metric.name} {progress.curve[-1].dev:.4g}"]
