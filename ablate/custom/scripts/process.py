"""Run a process, with all that it starts, and read its output as it comes in bounded memory."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, Queue
from typing import IO, Any

TICK_SECONDS = 0.25
EXIT_SECONDS = 2
"""Between asking a process to end and killing it. A launcher such as torchrun passes the request on."""
MAX_LINE = 16 << 20
LOG_HEAD, LOG_TAIL = 50 << 20, 1 << 20
"""The bytes of an attempt's output that its log keeps."""
GUARD = f"trap '' HUP INT TERM; read line; kill -s TERM 0; sleep {EXIT_SECONDS}; kill -s KILL 0"
"""Leads the process group, and ends it when its input closes: however this process has died."""
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][A-Z0-9])")
_CONTROLS = bytes(code for code in [*range(32), 127] if code not in b"\t\n\r")


class Output:
    """Writes a process's two streams to a log, and hands them on as whole lines of plain text.

    `on_text` gets lines, with their ends, and whether they are of standard output. A line past `MAX_LINE`
    goes to `on_overflow` instead, in parts.
    """

    def __init__(
        self, log: IO[bytes], on_text: Callable[[str, bool], None], on_overflow: Callable[[bytes], None]
    ) -> None:
        self.log, self.on_text, self.on_overflow = log, on_text, on_overflow
        self.size, self.tail = 0, bytearray()
        self.unended = {True: bytearray(), False: bytearray()}

    def add(self, chunk: bytes, stdout: bool) -> None:
        """An empty chunk ends its stream."""
        self.log.write(chunk[: max(LOG_HEAD - self.size, 0)])
        self.size += len(chunk)
        self.tail += chunk
        del self.tail[:-LOG_TAIL]
        unended, end = self.unended[stdout], max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if end or not chunk:
            self.on_text(_plain(unended + chunk[:end]), stdout)
            unended.clear()
        unended += chunk[end:]
        if len(unended) > MAX_LINE:
            self.on_overflow(bytes(unended[:-4096]))
            del unended[:-4096]

    def close(self) -> None:
        if (over := self.size - LOG_HEAD) > LOG_TAIL:
            self.log.write(f"\n[{over - LOG_TAIL:,} bytes of output are left out here]\n".encode())
        if over > 0:
            self.log.write(self.tail[-over:])

    def last_lines(self, count: int = 12) -> list[str]:
        """As a terminal would show them: of a progress bar, the last state."""
        lines = (line.rstrip().rpartition("\r")[2] for line in _plain(self.tail[-(1 << 16) :]).split("\n"))
        return [line for line in lines if line.strip()][-count:]


def wait_for_earlier(log: IO[bytes]) -> None:
    """Until nothing is left of a killed process with this log. Its guard shares the lock that this takes."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(log, fcntl.LOCK_EX)


def run(
    arguments: Sequence[str], folder: Path, env: Mapping[str, str], output: Output, tick: Callable[[], None]
) -> int:
    """Gives the exit code. `output` and `tick` may raise, which ends the process and its group."""
    chunks: Queue[tuple[bytes, bool] | None] = Queue(maxsize=16)
    with ExitStack() as cleanup:
        cleanup.callback(output.close)
        group = cleanup.enter_context(_group(output.log))
        process = subprocess.Popen(
            arguments,
            cwd=folder,
            env=env,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=group,
        )
        ended = threading.Event()
        cleanup.callback(_end, process, group, chunks, ended)
        for stream in process.stdout, process.stderr:
            stdout = stream is process.stdout
            threading.Thread(target=_read, args=(stream, stdout, chunks, ended), daemon=True).start()
        threading.Thread(target=_await, args=(process, chunks), daemon=True).start()
        # The streams and the process each end once. What it left running may hold the streams open.
        awaited, patience, next_tick = 3, float(EXIT_SECONDS), time.monotonic() + TICK_SECONDS
        while awaited and patience > 0:
            began = time.monotonic()
            with suppress(Empty):
                if item := chunks.get(timeout=TICK_SECONDS):
                    output.add(*item)
                awaited -= not (item and item[0])
            if process.returncode is not None:
                patience -= min(time.monotonic() - began, TICK_SECONDS)
            if time.monotonic() >= next_tick:
                tick()
                next_tick = time.monotonic() + TICK_SECONDS
        for stdout in True, False:
            output.add(b"", stdout)
        return process.wait()


def _plain(raw: bytes | bytearray) -> str:
    return _ESCAPES.sub(b"", raw).translate(None, _CONTROLS).decode(errors="replace")


def _read(stream: IO[bytes], stdout: bool, chunks: Queue[Any], ended: threading.Event) -> None:
    with stream:
        while chunk := stream.read(1 << 16):
            if not ended.is_set():
                chunks.put((chunk, stdout))
        chunks.put((b"", stdout))


def _await(process: subprocess.Popen[bytes], chunks: Queue[Any]) -> None:
    process.wait()
    chunks.put(None)


def _end(
    process: subprocess.Popen[bytes], group: int | None, chunks: Queue[Any], ended: threading.Event
) -> None:
    ended.set()
    while not chunks.empty():  # Frees the readers.
        chunks.get()
    if process.returncode is None:
        _signal(group, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_SECONDS if group else 0)
        process.kill()
        process.wait()


def _signal(group: int | None, number: int) -> None:
    if group:
        with suppress(OSError):
            os.killpg(group, number)


@contextmanager
def _group(log: IO[bytes]) -> Iterator[int | None]:
    """A process group that ends with the block, or with this process, and that Ctrl-Z suspends."""
    if sys.platform == "win32":
        yield None
        return

    def suspend(number: int, frame: object) -> None:
        _signal(guard.pid, signal.SIGSTOP)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        signal.signal(number, suspend)
        _signal(guard.pid, signal.SIGCONT)

    with ExitStack() as cleanup:
        guard = cleanup.enter_context(
            subprocess.Popen(["/bin/sh", "-c", GUARD], stdin=subprocess.PIPE, stdout=log, process_group=0)
        )
        cleanup.callback(_signal, guard.pid, signal.SIGKILL)
        in_main = threading.current_thread() is threading.main_thread()
        if in_main and signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
            cleanup.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, suspend))
        yield guard.pid
