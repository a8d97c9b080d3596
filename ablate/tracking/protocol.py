"""What an experiment tracker offers. The store is the record, so only `check` may raise."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel, BeforeValidator, PlainSerializer

from ablate.store.manifest import Manifest
from ablate.store.results import Epoch, Result

if TYPE_CHECKING:
    from ablate.engine.messages import Outcome, RunRequest
    from ablate.report.build import Report


class Media(NamedTuple):
    """What a module gives to `self.logger` that is no number."""

    kind: Literal["image", "histogram", "table"]
    data: Any
    options: dict[str, Any]


class RunLog(Protocol):
    def log(self, values: dict[str, float], step: float | None, epoch: float) -> None:
        """A row of the run's history. Every attempt gets all rows in order, from the first."""

    def log_media(self, values: Mapping[str, Any]) -> None:
        """All else that was logged: text, `Media`, lists of it, and the tracker's own objects."""

    def hosting(self, log: Callable[[Mapping[str, Any]], None] | None) -> AbstractContextManager[None]:
        """Inside this, what a user's code logs with the tracker's own client goes to `log` or to this run."""
        return nullcontext()

    def log_curve(self, curve: list[Epoch]) -> None:
        """Gets all epochs so far, those from before a resume too."""

    def finish(self, outcome: "Outcome", result: Result | None) -> list[str]:
        """Gives warnings for the user. The worker may end at any time after."""


class Tracker(BaseModel, ABC):
    """Made once for a command. Its fields travel to the workers as JSON."""

    def check(self) -> None:
        """Before any training: raise InputError if the tracker cannot be used as the study asks."""

    def preload(self) -> None:
        """Import its client, for a worker's forks to share. Must start no thread."""

    def variables(self) -> dict[str, str]:
        """The environment variables that workers on other machines need."""
        return {}

    @abstractmethod
    def start(self, request: "RunRequest") -> RunLog:
        """In the worker, for each attempt at a run."""

    @abstractmethod
    def summarize(self, manifest: Manifest, report: "Report") -> None: ...


AnyTracker = Annotated[
    Tracker,
    PlainSerializer(lambda own: [f"{type(own).__module__}:{type(own).__qualname__}", own.model_dump()]),
    BeforeValidator(lambda sent: pkgutil.resolve_name(sent[0])(**sent[1]) if type(sent) is list else sent),
]
"""A field that keeps its tracker's class through JSON."""
