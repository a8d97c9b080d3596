"""What the driver tells a worker, and what it hears back. Plain data, so that any executor can carry it."""

from typing import Literal

from pydantic import BaseModel, Field

from ablate.engine import wandb_client
from ablate.engine.pruning import Pruner
from ablate.study.design import Design
from ablate.study.manifest import Use
from ablate.study.plan import Planned
from ablate.study.results import Job, Metric, Test
from ablate.study.wandb_spec import WandbSpec


class Order(BaseModel):
    """Train this run if it is not trained, then score it on test if `test` is given."""

    home: str
    task: str
    """The task's class, as `module:Class`."""
    study: str
    use: Use
    job: Job
    test: Test | None = None
    metric: Metric
    pruner: Pruner | None = None
    device: str = "auto"
    wandb: WandbSpec = WandbSpec()
    external: bool = False
    """It ran elsewhere, so its inputs differ from seed to seed."""
    command: str = Field(default_factory=wandb_client.current_command)
    """Names the command that gave the order, whose workers share one warning if W&B fails."""

    @property
    def title(self) -> str:
        use = self.use
        fold = f" fold {use.fold}" if use.fold else ""
        detail = {"trial": f" trial {use.trial}", "final": ""}.get(
            use.kind, "".join(f" {path}={value}" for path, value in use.point.items())
        )
        return f"{use.dataset}{fold} {use.variant}{detail} seed {use.seed}"


class Outcome(BaseModel):
    state: Literal["done", "pruned", "failed", "busy", "lost", "halted"]
    """`busy`: another command holds the run. `lost`: its worker died. `halted`: the store is at fault."""
    reason: str = ""
    pruned_at: int = 0
    """The epoch after which the pruner stopped it."""
    warnings: list[str] = []


def order_for(run: Planned, design: Design, device: str, pruner: Pruner | None = None) -> Order:
    task = type(design.task)
    return Order(
        home=str(design.task.store.home),
        task=f"{task.__module__}:{task.__qualname__}",
        study=design.spec.name,
        use=run.use,
        job=run.job,
        test=run.test,
        metric=design.metric,
        pruner=pruner,
        device=device,
        wandb=design.spec.wandb.in_effect(),
        external=design.untuned[run.use.variant].external,
    )
