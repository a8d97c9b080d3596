"""Run what a study lacks."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ablate import tasks
from ablate.api.designs import design_of
from ablate.api.looking.edits import edits
from ablate.api.overview import lacking_dev, outlook_of
from ablate.api.packing.recipe import write_recipe
from ablate.api.seeding import Seeding, inherit
from ablate.engine import launching, machine
from ablate.engine.executors import cluster
from ablate.engine.executors.local import Executor, InProcess, Pool
from ablate.engine.failures import SameError
from ablate.engine.messages import request_for
from ablate.engine.runner import Runner
from ablate.errors import InputError, RunError, suggest
from ablate.store.manifest import Manifest
from ablate.store.store import Store
from ablate.study.design import Design
from ablate.study.file.loading import Study
from ablate.study.plan import Plan, Planned
from ablate.study.task import Backlog
from ablate.tracking.protocol import Tracker
from ablate.tracking.trackers import trackers_of

if TYPE_CHECKING:
    from ablate.api.reporting import Report
    from ablate.api.stored.reuse import Reused

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    manifest: Manifest
    store: Store
    trackers: list[Tracker]
    failures: list[str]
    """A line for each final or factor run that failed, and for each search in which every trial did."""
    report: "Report | None" = None
    """None after `search`, and for a shard."""
    reused: "Reused | None" = None


@dataclass(frozen=True)
class RunOptions:
    """Where runs are trained and stored. None of it enters a run's id."""

    workers: int | None = None
    """By default, the number of usable cores. 0 trains in this process."""
    device: str = "auto"
    ray: str | None = None
    """The address of a cluster to run on, of which a run takes `ray_cpus` and `ray_gpus`."""
    ray_cpus: float | None = None
    ray_gpus: float | None = None
    shard: tuple[int, int] | None = None
    """(i, n) takes the i-th of n shares of the runs, where the n-th is the 0-th, and writes no report."""
    home: str | Path | None = None
    """Stands in for `ABLATE_HOME`."""
    variants: Sequence[str] = ()
    """Only these are trained. The manifest still holds the whole study."""
    reuse: Sequence[Path] = ()
    """Earlier reports. The runs that they have are not trained, and their scores join the new report."""

    def __post_init__(self) -> None:
        index, count = self.shard or (0, 1)
        if not (0 <= index <= count and count):
            raise InputError(f"--shard: found {index}/{count}, but N must be 1 or more, and I from 0 to N.")
        if self.device not in machine.DEVICES:
            fix = suggest(self.device, machine.DEVICES)
            raise InputError(f"--device {self.device}: there is no such device. {fix}")
        if self.ray is None and (self.ray_cpus, self.ray_gpus) != (None, None):
            raise InputError("--ray-cpus and --ray-gpus need a cluster. Add --ray ADDRESS.")

    def executor(self, study: Study) -> Callable[[], Executor]:
        """What starts the executor, once there is something to train."""
        launches = tasks.class_for(study).launches
        if self.ray is None:
            return partial(self._local, study.spec.threads, launches)
        cpus = study.spec.threads if self.ray_cpus is None else self.ray_cpus
        share = cluster.RayOptions(self.ray, cpus, self.ray_gpus, self.device, whole_cards=launches)
        if self.workers == 0:
            raise InputError("--workers 0 trains in this process, and --ray on a cluster. Remove one.")
        return partial(cluster.Cluster, share, Store(self.home), self.workers)

    def backlog(self, design: Design) -> Backlog:
        """To be asked before the plan is made. A process that trains cannot make inputs meanwhile."""
        return Backlog() if self.workers == 0 else design.task.defer()

    def _local(self, threads: int, launches: bool) -> Executor:
        if self.device in ("cuda", "mps") and not launches:
            machine.pick_device(self.device)
        if self.workers == 0:
            return InProcess()
        return Pool(
            self.workers or (launching if launches else machine).default_workers(self.device, threads)
        )


@contextmanager
def keeping_environment() -> Iterator[None]:
    """Undo what trackers, libraries and users' code write to the environment: it may be a notebook's."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before:
            del os.environ[name]
        os.environ.update(before)


@keeping_environment()
def run(study: Study, options: RunOptions, *, examples: bool = False) -> Finished:
    """Search if the study asks for it, train and score what the store lacks, and write the report.

    `examples` lets the report quote sentences.
    """
    if examples and options.reuse:
        raise InputError("A report's results hold no sentences. Leave out --examples or --reuse.")
    finished = train(study, options)
    if options.shard:
        return finished
    finished.manifest.uses += finished.store.sweep_refs(finished.manifest)
    if study.spec.metrics:
        _rescore_dev(design_of(study, options.home), finished.manifest, options)
    return reported(study, finished, examples=examples)


def reported(study: Study, finished: Finished, *, examples: bool = False) -> Finished:
    """Write the report, and hand it to the trackers."""
    from ablate.api.reporting import write_report

    report = write_report(study, finished.manifest, finished.store, examples=examples, reused=finished.reused)
    # The folder that held a recipe may have been moved aside.
    if not (study.path and study.path.exists()) and report.folder:
        write_recipe(design_of(study, finished.store.home), report.folder)
    for tracker in finished.trackers:
        tracker.summarize(finished.manifest, report)
    return replace(finished, report=report)


def search(study: Study, options: RunOptions) -> Finished:
    """Run the study's searches alone. Their trials are in `manifest.searches`."""
    if not study.spec.search:
        raise study.fault(
            (), "it has no `search:`. Add one, as in `search: {space: {train.lr: [1e-3, 2e-3]}}`."
        )
    return train(study, options, finals=False)


@keeping_environment()
def train(study: Study, options: RunOptions, *, finals: bool = True) -> Finished:
    design = design_of(study, options.home)
    store, shard, device = design.task.store, options.shard, options.device
    start_executor, only = options.executor(study), study.checked_variants(options.variants)
    trackers, reused = trackers_of(design), None
    if options.reuse:
        from ablate.api.stored.reuse import Reused

        reused = Reused(options.reuse, design)
    with Runner(store, start_executor, trackers, options.backlog(design), options.workers) as runner:
        plan = Plan(design)
        if found := edits(plan, only):
            for sentence in found.cost(outlook_of(plan, only).rows):
                log.warning("%s", sentence)
        manifest, runs, failures = plan.manifest(), plan.fixed(), list[str]()
        if reused:
            reused.check(runs)
            runs = reused.rest(runs)
        elif finals and not shard:
            sizes = [plan.size(cell.variant) for cell in plan.cells() if not only or cell.variant in only]
            runner.display.afterwards = sum(size["final"] + size["factor"] for size in sizes)

        @contextmanager
        def stopping_early() -> Iterator[None]:
            try:
                yield
            except SameError as error:
                failures[:] = [str(error)]

        if design.looks:
            inherit(design, manifest)
        if design.spaces:
            from ablate.search.tuning import Tuning

            tuning = Tuning(plan, manifest, only)
            if shard:
                tuning.read()
            else:
                with stopping_early():
                    tuning.run(runner, device)
            runs = tuning.finals() + runs
            failures += tuning.failures()
        else:
            store.save(manifest)

        def carry_out(runs: list[Planned]) -> None:
            runs = [run for run in runs if not only or run.ref.variant in only]
            requests = [request_for(run, design, device) for run in runs]
            runner.display.afterwards = max(runner.display.afterwards - len(runs), 0) if design.looks else 0
            with stopping_early():
                for request, outcome in zip(requests, runner.run(requests), strict=True):
                    if outcome.state == "failed":
                        failures.append(f"{request.title}: {outcome.reason}")

        if not design.looks:
            carry_out(_share(runs, shard) if finals else [])
        elif not finals:
            Seeding(plan, manifest).save()
        elif shard or only:
            seeding = Seeding(plan, manifest)
            runs += seeding.replay()
            seeding.save()
            carry_out(_share(runs, shard))
            if seeding.open and only:
                log.info("Seeds are added only when the whole study runs: leave out --variant.")
            elif seeding.open:
                log.info(
                    "A shard trains its share of the runs for one interim analysis. When all shards have "
                    "ended and their runs are in one store, start them again for the next analysis, or "
                    "finish without --shard."
                )
        else:
            carry_out(runs)
            if not runner.failures.doubtful:
                _add_seeds(Seeding(plan, manifest), carry_out)
            runner.display.afterwards = 0
        runner.finish_inputs()
    return Finished(manifest, store, trackers, failures, reused=reused)


def _add_seeds(seeding: Seeding, carry_out: Callable[[list[Planned]], None]) -> None:
    while runs := seeding.next():
        seeding.save()
        log.info(
            "Some comparisons are still undecided: %s more runs, up to seed %d.",
            f"{len(runs):,}",
            runs[-1].ref.seed,
        )
        carry_out(runs)
    seeding.save(ended=True)
    if seeding.open:
        log.warning("Some comparisons stay undecided: the runs that they need cannot be trained.")


def _rescore_dev(design: Design, manifest: Manifest, options: RunOptions) -> None:
    """In this process: it is needed once, for runs that were stored without their dev predictions."""
    if not (lacking := lacking_dev(design, manifest)):
        return
    from ablate.engine.loop.fit import set_up

    log.info("Scoring dev again from the weights of %s runs, for `metrics`.", f"{len(lacking):,}")
    task, device = design.task, machine.pick_device("cpu" if options.ray else options.device)
    with task.store.in_use():
        for run_id in lacking:
            try:
                set_up(result := task.store.run(run_id).result())
                task.rescore_dev(result, device)
            except (InputError, RunError) as error:
                log.warning("Run %s has no further metrics on dev: %s", run_id, error)


def _share(runs: list[Planned], shard: tuple[int, int] | None) -> list[Planned]:
    """Dealt out by id, so that the entries of one run, and the runs that it needs, fall to one shard."""
    index, count = shard or (0, 1)
    joined: dict[str, str] = {}

    def group(run_id: str) -> str:
        return group(joined[run_id]) if run_id in joined else run_id

    for run in runs:
        for need in run.job.needs:
            if group(need) != group(run.ref.id):
                joined[group(need)] = group(run.ref.id)
    ours = set(list(dict.fromkeys(group(run.ref.id) for run in runs))[index % count :: count])
    return [run for run in runs if group(run.ref.id) in ours]
