"""From what a run logs to the rows of its history, which go to the store and to every tracker."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ablate.engine.messages import RunRequest
from ablate.store.history import STEPS, TEST_NAME, Row, curve_values
from ablate.store.results import Epoch
from ablate.store.run_folder import RunFolder
from ablate.tracking.protocol import RunLog

MAX_ROWS, THINNING = 100_000, 100
"""Past so many rows, one in so many is kept, and each that has a dev score."""
MAX_NAMES = 2_000
"""Further names are passed over."""
MAX_EARLY = 1_000
"""The rows that may wait until it is known where the attempt starts."""


class Recorder:
    """For one attempt. Trackers get the rows that earlier attempts left, and then the new ones."""

    def __init__(self, request: RunRequest, folder: RunFolder, mirrors: Sequence[RunLog]) -> None:
        self.folder, self.mirrors, self.metric = folder, mirrors, request.metric.name
        self.dev = f"dev_{self.metric}"
        self.stated = request.logged_as
        self.early: list[Row] | None = []
        """None once the history is cut back to where this attempt starts."""
        self.names: set[str] = set()
        self.rows = 0
        self.scored: float | None = None
        """The epoch of the latest row with a dev score."""

    def media(self, values: Mapping[str, Any]) -> None:
        for mirror in self.mirrors:
            mirror.log_media(values)

    def _start(self, stale: Callable[[Row], bool]) -> list[Row]:
        """Gives the rows that waited."""
        early, self.early = self.early or [], None
        self.folder.history.cut(stale)
        for row in self.folder.history.rows():
            self._pass_on(row)
        return early

    def _admitted(self, values: Mapping[str, float]) -> dict[str, float]:
        """No test score: a study with `evaluate: dev` may come to share the run."""
        for name in values.keys() - self.names:
            of_test = self.stated and (name == self.stated["test"] or TEST_NAME.search(name))
            if name == self.stated.get("dev") or not (of_test or len(self.names) >= MAX_NAMES):
                self.names.add(name)
        return {name: value for name, value in values.items() if name in self.names}

    def _write(self, row: Row) -> None:
        if self.early is not None:
            self.early[MAX_EARLY - 1 :] = [row]
        elif self.rows < MAX_ROWS or self.rows % THINNING == 0 or self.dev in row.values:
            self.folder.history.append(row)
            self._pass_on(row)
        else:
            self.rows += 1

    def _pass_on(self, row: Row) -> None:
        self.rows += 1
        self.scored = row.epoch if self.dev in row.values else self.scored
        for mirror in self.mirrors:
            mirror.log(*row)


class LoopRecorder(Recorder):
    """For the Lightning loop, which resumes at an epoch's start. The values of one step make one row."""

    def __init__(self, request: RunRequest, folder: RunFolder, mirrors: Sequence[RunLog]) -> None:
        super().__init__(request, folder, mirrors)
        self.open: Row | None = None
        self.saved: tuple[float | None, float] | None = None
        """The step and epoch of the latest checkpoint."""
        self.resumed = self.points = 0

    def log(self, values: dict[str, float], step: float | None, epoch: float) -> None:
        if epoch > self.resumed and (values := self._admitted(values)):
            self._add(Row(values, step, epoch))
            if (step, epoch) == self.saved:  # A resumed run would not log it again.
                self.close()

    def media(self, values: Mapping[str, Any]) -> None:
        self.close()
        super().media(values)

    def on_epoch(self, curve: list[Epoch], step: int, epoch: int) -> None:
        """When the loop starts, and after each checkpoint."""
        if self.early is not None:
            self.close()
            self.resumed = self.folder.progress().epochs
            for row in self._start(lambda row: row.epoch > self.resumed) * (not self.resumed):
                self._write(row)
            self.points = sum(point.epoch <= (self.scored or 0) for point in curve)
        for point in curve[self.points :]:
            values = curve_values(point, self.metric)
            if "train_loss" in self.names:  # The module's own, which goes by step.
                values.pop("train_loss", None)
            self._add(Row(values, step if step and point.epoch == epoch else None, point.epoch))
        self.points, self.saved = len(curve), (step, epoch)
        self.close()

    def close(self) -> None:
        if row := self.open:
            self.open = None
            self._write(row)

    def _add(self, row: Row) -> None:
        held = self.open
        # A name that comes again at one step, as in each batch of a validation, starts another row.
        if held and held[1:] == row[1:] and all(held.values.get(k, v) == v for k, v in row.values.items()):
            held.values.update(row.values)
        else:
            self.close()
            self.open = row


class ScriptRecorder(Recorder):
    """A record is a row. An attempt replaces the earlier rows from its own first step or epoch on."""

    def __init__(self, request: RunRequest, folder: RunFolder, mirrors: Sequence[RunLog]) -> None:
        super().__init__(request, folder, mirrors)
        self.epoch: float | None = None
        """The latest that the script has stated. If it states none, each dev score ends an epoch."""
        self.scores = 0

    def log(self, record: dict[str, float]) -> None:
        places = {name: _whole(record[name]) for name in STEPS if math.isfinite(record.get(name, math.nan))}
        epoch, step = places.pop("epoch", None), next(iter(places.values()), None)
        values = self._admitted({name: value for name, value in record.items() if name not in STEPS})
        if self.stated["dev"] in values:
            values[self.dev] = values[self.stated["dev"]]
        if self.early is not None and (epoch, step) != (None, None):
            self._resume(epoch, step)
        elif self.early is not None and (self.dev in values or len(self.early) == MAX_EARLY):
            self._resume(None, None)
        self.epoch = self.epoch if epoch is None else epoch
        if values:
            self._write(Row(values, step, self.scores + 1 if self.epoch is None else self.epoch))

    def close(self, curve: list[Epoch]) -> None:
        """`curve` stands in for a file of results, which is handed on only if the script ends well."""
        if self.early is not None and (self.early or curve):
            self._resume(None, None)
        for point in curve if self.scored is None else []:
            self._write(Row(curve_values(point, self.metric), None, point.epoch))

    def _resume(self, epoch: float | None, step: float | None) -> None:
        def stale(row: Row) -> bool:
            if self.dev in row.values and self.stated["dev"] not in row.values:  # It stood in: see `close`.
                return True
            # Steps may start anew in each epoch. Without a place of its own, it starts over.
            if epoch is not None and row.epoch != epoch:
                return row.epoch > epoch
            return step is None or (row.step is not None and row.step >= step)

        early = self._start(stale)
        for row in early if not self.rows else []:
            self._write(row if epoch is None else row._replace(epoch=epoch))

    def _pass_on(self, row: Row) -> None:
        self.scores += self.dev in row.values
        super()._pass_on(row)


def _whole(number: float) -> float:
    return int(number) if number % 1 == 0 else number
