"""Parse in this process and, where it pays, in further ones. The trees do not depend on who makes them."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ablate.engine.machine import ONE_THREAD

log = logging.getLogger(__name__)

BATCH = 128
"""Sentences. A batch is parsed whole, since spaCy's rounding may depend on what else is in it."""
TOKENS_A_PROCESS = 50_000
"""About what spaCy's small pipelines parse in the time that a further process needs to load them."""
IDLE_SECONDS = 0.02

Texts = Sequence[Sequence[str]]


class Parsed(NamedTuple):
    trees: list[Any]
    joined: int
    """How many of them had several roots."""
    seconds: float
    """CPU time."""


@dataclass
class _Batch:
    texts: Texts
    parsed: Parsed | None = None


class Team:
    """This process never waits for another: when no batch is left, it parses those that others still hold."""

    def __init__(self, load: Callable[[], Callable[[Texts], Parsed]], arguments: list[str]) -> None:
        """`load` gives the parser in this process, and `serve` with these `arguments` in another."""
        self.load, self.arguments = load, arguments
        self.cores = 1
        self.untaken: deque[_Batch] = deque()
        self.others: list[subprocess.Popen[bytes]] = []
        self.failed = False
        """A process has died, so no more are started."""

    @cached_property
    def own(self) -> Callable[[Texts], Parsed]:
        return self.load()

    def parse(self, texts: Texts) -> Iterator[Parsed | None]:
        """The batches in order, and a None after each step of work, so that the caller can see to others."""
        batches = [_Batch(texts[start : start + BATCH]) for start in range(0, len(texts), BATCH)]
        self.untaken.clear()
        self.untaken.extend(batches)
        tokens = sum(map(len, texts))
        for batch in batches:
            while batch.parsed is None:
                self._recruit(min(self.cores - 1, tokens // TOKENS_A_PROCESS))
                parse = self.own
                taken = self._take() or batch
                taken.parsed = parse(taken.texts)
                yield None
            tokens -= sum(map(len, batch.texts))
            yield batch.parsed

    def limit(self, cores: int) -> None:
        """Use at most so many processes from now on, this one among them."""
        self.cores = max(cores, 1)
        while len(self.others) >= self.cores:
            self.others[-1].kill()
            self.others.pop().wait()

    def _take(self) -> _Batch | None:
        with suppress(IndexError):
            return self.untaken.popleft()
        return None

    def _recruit(self, wanted: int) -> None:
        for process in [process for process in self.others if process.poll() is not None]:
            self.others.remove(process)
            if not self.failed:
                log.warning(
                    "A parsing process ended with code %d. The others take over its work.", process.returncode
                )
            self.failed = True
        while len(self.others) < wanted and not self.failed:
            path = os.pathsep.join(map(os.path.abspath, sys.path))
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.serve", *self.arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | ONE_THREAD | {"PYTHONPATH": path},
                start_new_session=True,  # Ctrl-C is for this process to answer.
            )
            self.others.append(process)
            threading.Thread(target=self._feed, args=(process,), daemon=True).start()

    def _feed(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        batch = None
        with suppress(OSError, ValueError), process.stdout, process.stdin:  # As a dead process's pipes raise.
            json.loads(process.stdout.readline())  # It has loaded the parser.
            while process.poll() is None:
                if batch := self._take():
                    process.stdin.write(json.dumps(batch.texts).encode() + b"\n")
                    process.stdin.flush()
                    batch.parsed = Parsed(*json.loads(process.stdout.readline()))
                else:
                    time.sleep(IDLE_SECONDS)
        if batch and batch.parsed is None:
            self.untaken.appendleft(batch)
