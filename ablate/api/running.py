"""Run what a study lacks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ablate.api.designs import design_of
from ablate.api.mirroring import check_tracking, log_summary
from ablate.engine import machine
from ablate.engine.executors import Executor, InProcess, Pool
from ablate.engine.orders import order_for
from ablate.engine.runner import Runner
from ablate.study.errors import InputError, suggest
from ablate.study.loading import Study
from ablate.study.manifest import Manifest
from ablate.study.plan import Plan, Planned
from ablate.study.store import Store

if TYPE_CHECKING:
    from ablate.api.reporting import Report


@dataclass(frozen=True)
class Finished:
    manifest: Manifest
    store: Store
    failures: list[str]
    """A line for each final or factor run that failed, and for each search in which every trial did."""
    report: "Report | None" = None
    """None after `search`, and for a shard."""


def run(
    study: Study,
    *,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    shard: tuple[int, int] | None = None,
    home: str | Path | None = None,
    examples: bool = False,
) -> Finished:
    """Search if the study asks for it, train and score what the store lacks, and write the report.

    `workers` is by default the number of usable cores; 0 trains in this process. `ray` is the address of a
    cluster to run on. `shard=(i, n)` takes the i-th of n shares of the runs, from 0, and writes no report.
    `home` stands in for `ABLATE_HOME`. `examples` lets the report quote sentences.
    """
    finished = train(study, workers=workers, device=device, ray=ray, shard=shard, home=home)
    if shard:
        return finished
    from ablate.api.reporting import write_report

    manifest, store = finished.manifest, finished.store
    manifest.uses += store.sweep_uses(manifest)
    report = write_report(study, manifest, store, examples=examples)
    log_summary(study, manifest, report, store)
    return replace(finished, report=report)


def search(
    study: Study,
    *,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    home: str | Path | None = None,
) -> Finished:
    """Run the study's searches alone. Their trials are in `manifest.searches`."""
    if not study.spec.search:
        raise study.fault(
            (), "it has no `search:`. Add one, as in `search: {space: {train.lr: [1e-3, 2e-3]}}`."
        )
    return train(study, workers=workers, device=device, ray=ray, home=home, finals=False)


def train(
    study: Study,
    *,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    shard: tuple[int, int] | None = None,
    home: str | Path | None = None,
    finals: bool = True,
) -> Finished:
    start_executor = _executor(study, workers, device)
    design = design_of(study, home)
    check_tracking(study)
    plan = Plan(design)
    store, manifest = plan.task.store, plan.manifest()
    runs, failures = plan.fixed(), []
    with Runner(store, start_executor) as runner:
        if design.spaces:
            from ablate.engine.tuning import Tuning

            tuning = Tuning(plan, manifest)
            if shard:
                tuning.read()
            else:
                tuning.run(runner, device)
            runs, failures = tuning.finals() + runs, tuning.failures()
        else:
            store.save(manifest)
        orders = [order_for(run, design, device) for run in _share(runs, shard) if finals]
        for order, outcome in zip(orders, runner.run(orders), strict=True):
            if outcome.state == "failed":
                failures.append(f"{order.title}: {outcome.reason}")
    return Finished(manifest, store, failures)


def _share(runs: list[Planned], shard: tuple[int, int] | None) -> list[Planned]:
    """Dealt out by id, so that the uses of one run fall to one shard."""
    index, count = shard or (0, 1)
    ours = set(list(dict.fromkeys(run.job.id for run in runs))[index::count])
    return [run for run in runs if run.job.id in ours]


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
