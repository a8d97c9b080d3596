"""Where requests are carried out: in worker processes that are reused, or in this process."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import LifoQueue
from typing import Protocol

from ablate.engine.executors import serve
from ablate.engine.machine import ONE_THREAD, SLOT
from ablate.engine.messages import Outcome, RunRequest
from ablate.engine.worker import execute
from ablate.store.store import Store

LAST_LINES, LAST_BYTES = 12, 1 << 16
"""How much of a dead worker's output is shown."""
DEFAULTS = {"PYTHONHASHSEED": "0", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
"""A set of strings has one order in all workers, and asking whether CUDA is available does not start it."""


class Executor(Protocol):
    @property
    def capacity(self) -> int:
        """How many requests it takes at once."""

    def submit(self, request: RunRequest) -> Future[Outcome]: ...

    def close(self) -> None:
        """Stop all work at once. What was saved is resumed by the next command."""


class InProcess:
    """For a debugger."""

    capacity = 1

    def submit(self, request: RunRequest) -> Future[Outcome]:
        outcome = execute(request, supervised=False)
        if outcome.device_fault:
            advice = (
                "Later runs in this process may fail too. With --workers 1 or more, a failed worker is "
                "replaced."
            )
            outcome = Outcome(state="halted", reason=f"{request.title}: {outcome.reason} {advice}")
        future: Future[Outcome] = Future()
        future.set_result(outcome)
        return future

    def close(self) -> None:
        pass


class Pool:
    """Not multiprocessing's: here one worker's death spares the rest, and no script is imported again."""

    def __init__(self, workers: int) -> None:
        self.capacity = workers
        self.threads = ThreadPoolExecutor(workers)
        self.workers = [Worker({SLOT: str(slot)}) for slot in range(workers)]
        self.idle: LifoQueue[Worker] = LifoQueue()
        for worker in reversed(self.workers):
            self.idle.put(worker)
        self.cleanup = ExitStack()
        in_main = threading.current_thread() is threading.main_thread()
        if os.name == "posix" and in_main and signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
            self.cleanup.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, self._suspend))

    def submit(self, request: RunRequest) -> Future[Outcome]:
        worker = self.idle.get()
        worker.start()
        return self.threads.submit(self._call, worker, request)

    def close(self) -> None:
        self.cleanup.close()
        for worker in self.workers:
            worker.dismiss()
        self.threads.shutdown()
        for worker in self.workers:
            worker.reap()

    def _call(self, worker: "Worker", request: RunRequest) -> Outcome:
        try:
            return worker.call(request)
        finally:
            self.idle.put(worker)

    def _suspend(self, number: int, frame: object) -> None:
        """Pass Ctrl-Z on: the terminal's signals do not reach the workers."""
        processes = [worker.process for worker in self.workers if worker.process]
        for process in processes:
            process.send_signal(number)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, self._suspend)
        for process in processes:
            process.send_signal(signal.SIGCONT)


class Worker:
    """A handle on a process of `serve`. It ends, with all that it started, when this process does."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self.process and self.process.poll() is None:
            return
        self.reap()
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        self.printed = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        """Its standard error, outside the runs' logs."""
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", serve.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.printed,
            env={**DEFAULTS, **os.environ, **ONE_THREAD, **self.env, "PYTHONPATH": path},
            # It must survive a SIGKILL to the command's process group, to end its run.
            start_new_session=True,
        )

    def call(self, request: RunRequest) -> Outcome:
        assert self.process and self.process.stdin and self.process.stdout
        log = Store(request.home).run(request.job.id).log
        earlier = log.stat().st_size if os.path.exists(log) else 0
        try:
            self.process.stdin.write(request.model_dump_json().encode() + b"\n")
            self.process.stdin.flush()
            outcome = Outcome.model_validate_json(self.process.stdout.readline())
        except (OSError, ValueError):  # A dead worker's pipe is broken, and a dismissed one's is closed.
            outcome = Outcome.of_death(self.process.wait())
        if outcome.died:
            self.printed.seek(0)
            printed = self.printed.read()
            with suppress(OSError), log.open("a+b") as stream:
                stream.write(printed)
                stream.seek(max(earlier, stream.tell() - LAST_BYTES))
                printed = stream.read()
            outcome.last_lines = _last_lines(printed)
        self.printed.truncate(0)
        return outcome

    def dismiss(self) -> None:
        if self.process and self.process.stdin:
            self.process.terminate()
            with suppress(OSError):
                self.process.stdin.close()
            try:
                self.process.wait(timeout=5)
            except subprocess.TimeoutExpired:
                self.process.kill()

    def reap(self) -> None:
        if self.process:
            with suppress(OSError), self.printed, self.process:
                self.process = None


def _last_lines(printed: bytes) -> list[str]:
    """Of the stack that Python prints on a crash, the start: it has the innermost calls."""
    before, fatal, stack = printed.decode(errors="replace").partition("Fatal Python error")
    lines = [*before.splitlines(), *(fatal + stack).splitlines()[: LAST_LINES // 2]]
    return [line[:300] for line in lines if line.strip()][-LAST_LINES:]
