"""Mirror runs to W&B. The store is the record, so a fault here never stops training."""

import logging
import os
import secrets
import shlex
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from ablate.engine.messages import Outcome, RunRequest
from ablate.store.files import digest
from ablate.store.history import Row
from ablate.store.manifest import Manifest
from ablate.store.results import Epoch, Result
from ablate.store.store import Store
from ablate.study.file.wandb_spec import WandbSpec
from ablate.tracking.protocol import Tracker
from ablate.tracking.wandb import client, guest
from ablate.tracking.wandb.curves import Curves, config_of, summary_of
from ablate.tracking.wandb.summary import log_summary

if TYPE_CHECKING:
    from ablate.report.build import Report

log = logging.getLogger(__name__)

BATCH_ROWS, BATCH_SECONDS = 500, 1.0
"""Rows are handed over in batches, since each call's time limit costs a thread."""

_unfinished: dict[str, Any] = {}
"""This process's online runs, by id. One that Ctrl-C left open in a notebook could not be resumed."""


class WandbTracker(Tracker):
    home: Path
    spec: WandbSpec
    failure_mark: str = Field(default_factory=lambda: f"wandb/failed-{secrets.token_hex(6)}")
    """A file in the cache, by which the processes of one command learn that W&B has failed it."""

    def check(self) -> None:
        if self.spec.mode == "online":
            client.require_key(Store(self.home), ", or stay offline with --set wandb.mode=offline")

    def preload(self) -> None:
        if self.spec.mode != "disabled":
            client.client(Store(self.home))

    def variables(self) -> dict[str, str]:
        ours = {name: value for name, value in os.environ.items() if name.startswith("WANDB_")}
        ours.pop("WANDB_SERVICE", None)  # It names a process on this machine.
        return ours

    def start(self, request: RunRequest) -> "WandbRun":
        return WandbRun(self, request)

    def summarize(self, manifest: Manifest, report: "Report") -> None:
        for spec in self.attempts():
            if report.runs.empty or not (problem := log_summary(Store(self.home), spec, manifest, report)):
                return
            if warning := self.note_failure(spec, problem):
                log.warning("%s", warning)

    def attempts(self) -> list[WandbSpec]:
        """What to try, in order. Once W&B has failed a command, its runs wait for no server."""
        online = self.spec.mode == "online" and not os.path.exists(Store(self.home).cache / self.failure_mark)
        offline = [self.spec.model_copy(update={"mode": "offline"})] if self.spec.mode != "disabled" else []
        return [self.spec, *offline] if online else offline

    def note_failure(self, spec: WandbSpec, reason: str) -> str | None:
        """The warning to give, unless another process of the same command has given one."""
        mark = Store(self.home).cache / self.failure_mark
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            try:
                mark.touch(exist_ok=False)
            except FileExistsError:
                return None
        warning = f"W&B failed: {reason}. Training and the report do not depend on it."
        if spec.mode == "online":
            sync = shlex.join(["wandb", "sync", "--include-online", str(self.home / "wandb")])
            warning += f" Runs are kept offline from here on. Send them later: {sync}"
        return warning


class WandbRun:
    def __init__(
        self, tracker: WandbTracker, request: RunRequest, on_stop: Callable[[], None] = lambda: None
    ) -> None:
        """`on_stop` is called, in another thread, if W&B's server stops the run."""
        self.tracker, self.request, self.on_stop, self.store = tracker, request, on_stop, Store(request.home)
        self.run: Any = None
        self.curve: list[Epoch] = []
        self.warnings: list[str] = []
        self.waiting: list[Row] = []
        self.next_send = 0.0
        for spec in tracker.attempts():
            if not self.run:
                self.spec = spec
                self.run = self._guarded(self._start)

    def log(self, values: dict[str, float], step: float | None, epoch: float) -> None:
        self.waiting.append(Row(values, step, epoch))
        if len(self.waiting) >= BATCH_ROWS or time.monotonic() >= self.next_send:
            self._send()

    def log_media(self, values: Mapping[str, Any]) -> None:
        self._send()
        if (run := self.run) and self.curves.rows >= self.curves.sent:
            self._guarded(lambda: guest.log_media(run, values))

    def hosting(self, log: Callable[[Mapping[str, Any]], None] | None) -> AbstractContextManager[None]:
        return guest.hosting(self.run, log or self.log_media, self.request.job.settings)

    def log_curve(self, curve: list[Epoch]) -> None:
        self.curve = list(curve)
        if time.monotonic() >= self.next_send:
            self._send()

    def finish(self, outcome: Outcome, result: Result | None) -> list[str]:
        """Returns once an offline run is whole on disk, so its worker may end at any time after."""
        self._send()
        metric = self.request.metric
        # Not "state": a saved workspace would filter on W&B's own column of that name.
        summary = {"outcome": outcome.state, **(summary_of(result) if result else {})}
        if self.curve and not result:
            # A sweep ranks a stopped job beside finished ones, which give their best epoch too.
            best = max if metric.direction == "max" else min
            summary[f"dev_{metric.name}"] = best(epoch.dev for epoch in self.curve)
        if (logged := self.request.logged_as.get("dev")) and f"dev_{metric.name}" in summary:
            summary[logged] = summary[f"dev_{metric.name}"]

        def finish() -> None:
            run.summary.update(summary)
            client.finish_run(run, exit_code=int(outcome.state not in ("done", "pruned")))

        if run := self.run:
            self.run = None
            _unfinished.pop(run.id, None)
            self._guarded(finish)
        return self.warnings

    def _send(self) -> None:
        rows, self.waiting, self.next_send = self.waiting, [], time.monotonic() + BATCH_SECONDS

        def send() -> None:
            for row in rows:
                self.curves.log(row)

        if self.run and rows:
            self._guarded(send)

    def _start(self) -> Any:
        request, job = self.request, self.request.job
        # Another training of the same run, as after a fault in the first, must not continue its curves.
        name = job.id + (self.store.run(job.id).history.token() or client.store_tag(self.store))
        if interrupted := _unfinished.pop(name, None):
            interrupted.finish(exit_code=1)
        # Offline, W&B cannot resume: each attempt is a new run with all the rows.
        online = self.spec.mode == "online" and not os.environ.get("WANDB_SWEEP_ID")
        earlier = client.logged_folders(self.store, name)
        run = client.start_run(
            self.store,
            self.spec,
            job.id,
            self.on_stop,
            **({"id": name, "resume": "allow"} if online else {"id": name + secrets.token_hex(2)}),
            name=request.title[:128],
            group=group(request, client.store_tag(self.store)),
            job_type=request.ref.kind,
            config=config_of(request.ref, request.study, job.settings),
        )
        for folder in earlier:
            client.withdraw(self.store, folder)
        if online:
            _unfinished[name] = run
        self.curves = Curves(run, request.metric.name, by_step=bool(request.workspace))
        return run

    def _guarded(self, call: Callable[[], Any]) -> Any:
        try:
            client.client(self.store)  # A slow import is no hang, so it has no time limit.
            return client.in_time(call)
        except Exception as error:
            self.run = None
            warning = self.tracker.note_failure(self.spec, client.describe(error))
            if warning and not self.warnings:
                self.warnings.append(warning)
            return None


def group(request: RunRequest, store_tag: str) -> str:
    """The same for the runs of one store and study that differ only in seed, and for no others."""
    ref = request.ref
    apart_from_seed = [
        request.study,
        request.job.model_dump(exclude={"seed", "settings", *(["inputs"] if request.external else [])}),
        ref.model_dump(exclude={"id", "seed", "trial", "pruned"}),
    ]
    words = [ref.dataset, *([f"fold{ref.fold}"] if ref.fold else []), ref.variant]
    if ref.kind != "final":
        words += [ref.kind, *(f"{path}={value}" for path, value in ref.point.items() if ref.kind == "factor")]
    return f"{'-'.join(words)[:100]}-{digest(apart_from_seed)[:6]}-{store_tag}"
