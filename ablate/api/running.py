"""Run what a study lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ablate.api.designs import design_of
from ablate.engine import machine
from ablate.engine.executors import Executor, InProcess, Pool
from ablate.engine.orders import order_for
from ablate.engine.runner import Runner
from ablate.study.errors import InputError, suggest
from ablate.study.loading import Study
from ablate.study.manifest import Manifest
from ablate.study.plan import Plan
from ablate.study.store import Store


@dataclass(frozen=True)
class Finished:
    manifest: Manifest
    store: Store
    failures: list[str]


def train(
    study: Study, *, workers: int | None = None, device: str = "auto", home: str | Path | None = None
) -> Finished:
    start_executor = _executor(study, workers, device)
    plan = Plan(design_of(study, home))
    store, manifest = plan.task.store, plan.manifest()
    store.save(manifest)
    orders = [order_for(run, plan.design, device) for run in plan.fixed()]
    with Runner(store, start_executor) as runner:
        outcomes = runner.run(orders)
    failures = [
        f"{order.title}: {outcome.reason}"
        for order, outcome in zip(orders, outcomes, strict=True)
        if outcome.state == "failed"
    ]
    return Finished(manifest, store, failures)


def _executor(study: Study, workers: int | None, device: str) -> Callable[[], Executor]:
    if device not in machine.DEVICES:
        raise InputError(f"--device {device}: there is no such device. {suggest(device, machine.DEVICES)}")

    def start() -> Executor:
        if device in ("cuda", "mps"):
            machine.pick_device(device)
        if workers == 0:
            return InProcess()
        return Pool(workers or max(1, machine.usable_cores() // study.spec.threads))

    return start
