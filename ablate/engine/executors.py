"""Where orders are carried out: in worker processes that are reused, or in this process."""

import os
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue
from typing import Protocol

from ablate.engine.machine import ONE_THREAD, SLOT
from ablate.engine.orders import Order, Outcome
from ablate.engine.worker import execute


class Executor(Protocol):
    @property
    def capacity(self) -> int:
        """How many orders it takes at once."""

    def submit(self, order: Order) -> Future[Outcome]: ...

    def close(self) -> None:
        """Stop all work at once. What was saved is resumed by the next command."""


class InProcess:
    """For a debugger."""

    capacity = 1

    def submit(self, order: Order) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(execute(order, capture=False))
        return future

    def close(self) -> None:
        pass


class Pool:
    """Not multiprocessing's: here one worker's death spares the rest, and no script is imported again."""

    def __init__(self, workers: int) -> None:
        self.capacity = workers
        self.threads = ThreadPoolExecutor(workers)
        self.workers = [_Worker(slot) for slot in range(workers)]
        self.idle: LifoQueue[_Worker] = LifoQueue()
        for worker in reversed(self.workers):
            self.idle.put(worker)

    def submit(self, order: Order) -> Future[Outcome]:
        worker = self.idle.get()
        worker.start()
        return self.threads.submit(self._call, worker, order)

    def close(self) -> None:
        for worker in self.workers:
            worker.dismiss()
        self.threads.shutdown()
        for worker in self.workers:
            worker.reap()

    def _call(self, worker: "_Worker", order: Order) -> Outcome:
        try:
            return worker.call(order)
        finally:
            self.idle.put(worker)


class _Worker:
    def __init__(self, slot: int) -> None:
        self.slot = slot
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self.process and self.process.poll() is None:
            return
        self.reap()
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ablate.engine.serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **ONE_THREAD, SLOT: str(self.slot), "PYTHONPATH": path},
        )

    def call(self, order: Order) -> Outcome:
        assert self.process and self.process.stdin and self.process.stdout
        # A dead worker's pipe is broken, and a dismissed one's is closed.
        with suppress(OSError, ValueError):
            self.process.stdin.write(order.model_dump_json().encode() + b"\n")
            self.process.stdin.flush()
            return Outcome.model_validate_json(self.process.stdout.readline())
        code = self.process.wait()
        how = f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"ended with code {code}"
        how = "was killed, perhaps for lack of memory" if code == -9 else how
        return Outcome(state="lost", reason=f"Its worker {how}.")

    def dismiss(self) -> None:
        if self.process and self.process.stdin:
            with suppress(OSError):
                self.process.stdin.close()
            try:
                self.process.wait(timeout=5)
            except subprocess.TimeoutExpired:
                self.process.kill()

    def reap(self) -> None:
        if self.process:
            with suppress(OSError), self.process:
                self.process = None
