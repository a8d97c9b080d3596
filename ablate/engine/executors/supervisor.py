"""A worker trains in a child process, which it can always end, since it runs nothing of a job itself.

It imports the libraries and never computes, so on Linux a new child is a fork, and imports nothing again.
"""

import faulthandler
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import IO, Any, NoReturn

from ablate.engine.messages import Outcome, RunRequest
from ablate.engine.worker import execute, settled
from ablate.store.store import Store
from ablate.tasks import class_of

POSIX = os.name == "posix"
TICK_SECONDS = 0.1
EXIT_SECONDS = 1
"""For a process whose run has ended to remove its temporary files."""
GUARD = "trap '' HUP INT TERM; read line; kill -s KILL 0"
"""Leads a child's process group, and kills it when its input closes: when the worker has died."""


class Supervisor:
    def __init__(self, requests: IO[bytes], outcomes: IO[bytes]) -> None:
        self.requests, self.outcomes = requests, outcomes
        self.child: _Child | None = None
        self.forks = sys.platform == "linux"
        self.paused = False
        if POSIX:
            for number in signal.SIGTSTP, signal.SIGCONT:
                signal.signal(number, self._pause)

    def carry_out(self, request: RunRequest) -> Outcome:
        """Runs of ablate's own code share a process, and its caches. Any other has one to itself."""
        if self.child and (request.isolated or not self.child.process.is_alive()):
            self.end_process()
        if not self.child:
            if self.forks:
                _import_libraries(request)
            # A fork keeps one thread, and the locks of all. CUDA's driver starts threads too.
            fork = self.forks and len(os.listdir("/proc/self/task")) == 1
            self.child = _Child(fork, private=[self.requests, self.outcomes])
        outcome = self._watch(self.child, request)
        if request.isolated or outcome.state == "lost":
            self.end_process(patience=EXIT_SECONDS)
        if outcome.device_fault and "initializ" in outcome.reason:
            self.forks = False  # This is how CUDA refuses a fork, should an import have started it.
        return outcome

    def end_process(self, patience: float = 0) -> None:
        if child := self.child:
            self.child = None
            child.end(patience)

    def exit(self, code: int) -> NoReturn:
        """At once: Python's own exit would wait for the child, and take a second to unload torch."""
        self.end_process()
        os._exit(code)

    def _watch(self, child: "_Child", request: RunRequest) -> Outcome:
        left, stopped = 60 * (request.timeout_minutes or float("inf")), False
        watched: list[Any] = [child.pipe, self.requests] if POSIX else [child.pipe]
        with suppress(OSError, EOFError):
            child.pipe.send(request)
            # The pipe does not tell of its death: its own children may hold that open.
            while child.process.is_alive() and left > 0:
                if self.paused != stopped:
                    stopped = self.paused
                    # A script has a process group of its own, to which its launcher passes SIGTSTP on.
                    stop = signal.SIGTSTP if request.workspace else signal.SIGSTOP
                    child.signal(stop if stopped else signal.SIGCONT)
                began = time.monotonic()
                ready = wait(watched, TICK_SECONDS)
                if self.requests in ready:
                    self.exit(0)
                if ready:
                    outcome: Outcome = child.pipe.recv()
                    return outcome
                left -= 0 if stopped else time.monotonic() - began
        self.end_process(patience=EXIT_SECONDS if left > 0 else 0)
        if left > 0:
            return Outcome.of_death(child.process.exitcode or 0)
        return settled(request) or _fail(request, request.overdue)

    def _pause(self, number: int, frame: object) -> None:
        self.paused = number == signal.SIGTSTP


class _Child:
    """A process that runs requests, in a process group with all that it starts."""

    def __init__(self, fork: bool, private: list[Any]) -> None:
        """`private` are the open files that a fork must close."""
        self.guard = (
            subprocess.Popen(["/bin/sh", "-c", GUARD], stdin=subprocess.PIPE, process_group=0)
            if POSIX
            else None
        )
        context: Any = multiprocessing.get_context("fork" if fork else "spawn")
        self.pipe, theirs = context.Pipe()
        inherited = [*private, self.pipe, self.guard.stdin] if fork and self.guard else []
        self.process = context.Process(target=_serve, args=(theirs, self.guard and self.guard.pid, inherited))
        gc.freeze()  # Or the child's first collection would copy every page.
        with theirs:
            self.process.start()

    def signal(self, number: int) -> None:
        if self.guard:
            with suppress(OSError):
                os.killpg(self.guard.pid, number)

    def end(self, patience: float) -> None:
        self.pipe.close()
        self.process.join(patience)
        self.process.kill()
        self.process.join()
        if self.guard:
            with self.guard:
                self.signal(signal.SIGKILL)


def _serve(pipe: Connection, group: int | None, inherited: list[IO[bytes]]) -> None:
    if group:
        os.setpgid(0, group)
        for number in signal.SIGTERM, signal.SIGTSTP, signal.SIGCONT:
            signal.signal(number, signal.SIG_DFL)
    else:
        threading.Thread(target=_follow_parent, daemon=True).start()
    for file in inherited:
        file.close()
    multiprocessing.set_start_method(None, force=True)  # A user's code may choose its own.
    faulthandler.enable(all_threads=False)
    while True:
        try:
            request = pipe.recv()
        except EOFError:
            return
        pipe.send(execute(request))


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _import_libraries(request: RunRequest) -> None:
    with suppress(Exception):  # A run that needs one meets the error again, and reports it.
        if not request.workspace:
            import ablate.engine.loop.fit  # noqa: F401

        class_of(request.job.task, request.job.family)
        for tracker in request.trackers:
            tracker.preload()
        if request.isolated:  # Each such run would import them anew. Optimizers import `_dynamo`.
            import pytorch_lightning  # noqa: F401
            import torch._dynamo  # noqa: F401

            # Last, since it need not be installed.
            import lightning.pytorch  # noqa: F401  # isort: skip


def _fail(request: RunRequest, reason: str) -> Outcome:
    with suppress(OSError):
        Store(request.home).run(request.job.id).fail(reason)
    return Outcome(state="failed", reason=reason)
