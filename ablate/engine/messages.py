"""What the driver tells a worker, and what it hears back. Plain data, so that any executor can carry it."""

import signal
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from ablate.engine.pruning import Pruner
from ablate.store.manifest import RunRef
from ablate.store.results import Job, Metric, Test
from ablate.study.design import Design
from ablate.study.plan import Planned
from ablate.study.workspace import Workspace
from ablate.tracking.protocol import AnyTracker


class RunRequest(BaseModel):
    """Train this run if it is not trained, then score it on test if `test` is given."""

    home: str
    study: str
    ref: RunRef
    job: Job
    test: Test | None = None
    also_test: list[Test] = []
    metric: Metric
    pruner: Pruner | None = None
    device: str = "auto"
    trackers: list[AnyTracker] = []
    """The runner fills them in."""
    external: bool = False
    """It ran elsewhere, so its inputs differ from seed to seed."""
    isolated: bool = False
    """It runs a user's code, so it gets a process that no other run shares."""
    bfloat16: bool = False
    workspace: Workspace | None = None
    """For a run that is a process of its own."""
    timeout_minutes: float | None = None

    @model_validator(mode="after")
    def _of_one_run(self) -> Self:
        """The manifest looks for a result by the ref, and the worker stores it by the job."""
        keys = [test and test.key for test in (self.test, *self.also_test)]
        if (self.ref.id, self.ref.scorings) != (self.job.id, keys):
            raise ValueError(f"the ref of run {self.ref.id} names another job or scoring than the request's")
        return self

    @property
    def inputs(self) -> list[str]:
        """The digests of all that training and scoring read."""
        return [
            key for step in (self.job, self.test, *self.also_test) if step for key in step.inputs.values()
        ]

    @property
    def overdue(self) -> str:
        return f"It took longer than `timeout_minutes: {self.timeout_minutes:g}`, and was stopped."

    @property
    def logged_as(self) -> dict[str, str]:
        """By `dev` and `test`, what a user's code calls the metric. Empty for the task's own models."""
        stated = self.job.settings.get("metric")
        return (
            {split: str(stated.get(split)) for split in ("dev", "test")} if isinstance(stated, dict) else {}
        )

    @property
    def title(self) -> str:
        return title(self.ref)


def title(ref: RunRef) -> str:
    fold = f" fold {ref.fold}" if ref.fold else ""
    detail = {"trial": f" trial {ref.trial}", "final": "", "needed": " (needed run)"}.get(
        ref.kind, "".join(f" {path}={value}" for path, value in ref.point.items())
    )
    return f"{ref.dataset}{fold} {ref.variant}{detail} seed {ref.seed}"


class Outcome(BaseModel):
    state: Literal["done", "pruned", "failed", "busy", "lost", "halted"]
    """`busy`: another command holds the run. `lost`: its worker died, or is unfit for more.
    `halted`: the command cannot go on, as when the store is at fault."""
    reason: str = ""
    pruned_at: int = 0
    """The epoch after which the pruner stopped it."""
    warnings: list[str] = []
    device_fault: Literal["device", "run"] | None = None
    """For an error on a GPU: which is to blame, should it recur in new processes."""
    died: bool = False
    last_lines: list[str] = []
    """What a worker printed before it died."""

    @classmethod
    def of_death(cls, code: int) -> Self:
        how = f"was ended by a signal ({signal.strsignal(-code)})" if code < 0 else f"ended with code {code}"
        how = "was killed, perhaps for lack of memory" if code == -9 else how
        return cls(state="lost", reason=f"Its worker {how}.", died=True)


def request_for(run: Planned, design: Design, device: str, pruner: Pruner | None = None) -> RunRequest:
    return RunRequest(
        home=str(design.task.store.home),
        study=design.spec.name,
        ref=run.ref,
        job=run.job,
        test=run.test,
        also_test=run.also_test,
        metric=design.metric,
        pruner=pruner,
        device=device,
        external=design.untuned[run.ref.variant].external,
        isolated=design.task.runs_user_code(run.job),
        bfloat16=design.task.in_bfloat16(run.job.settings),
        workspace=design.task.workspace(run.job),
        timeout_minutes=design.spec.timeout_minutes,
    )
