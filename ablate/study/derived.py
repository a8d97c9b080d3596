"""Final runs that rest on other runs: a refit on the run that chose its epochs, a vote on its members."""

from collections.abc import Sequence
from dataclasses import replace

from ablate.store.manifest import Dataset, Point, RunRef
from ablate.store.results import Job
from ablate.study.design import Design
from ablate.study.task import Prepared, Task
from ablate.usercode import equivalents

FIRST_MEMBER = 1_000_000


def member_seeds(seed: int, size: int) -> list[int]:
    """No other seed, size or ordinary run has these: a test takes all runs as independent."""
    return [FIRST_MEMBER + 10_000 * seed + 100 * size + number for number in range(size)]


def served(design: Design, ref: RunRef) -> int:
    """The seed of a final run, or of the final run that needs this one."""
    is_member = ref.kind == "needed" and design.members(ref.variant)
    return (ref.seed - FIRST_MEMBER) // 10_000 if is_member else ref.seed


def needed(design: Design, variant: str) -> int:
    """How many other runs one final run of this variant rests on."""
    size, chooses = design.members(variant), design.refits(variant) and design.untuned[variant].by_epochs
    return size + chooses * (size or 1)


def prepare(
    design: Design,
    task: Task,
    dataset: Dataset,
    fold: int | None,
    variant: str,
    point: Point,
    seeds: Sequence[int],
    *,
    final: bool,
    test: bool,
    dry: bool,
) -> Prepared | None:
    """`Task.prepare`, with the study's threads and the store's ids. Only `final` runs refit or vote."""
    resolved = design.resolve(variant, point)
    size, refit = (design.members(variant), design.refits(variant)) if final else (0, False)
    own = [member for seed in seeds for member in member_seeds(seed, size)] if size else seeds

    def threaded(jobs: list[Job]) -> list[Job]:
        copies = (job.model_copy(update={"threads": design.spec.threads}) for job in jobs)
        return [equivalents.identified(task.store, job) for job in copies]

    found = (task.prepare_refit if refit else task.prepare)(dataset, fold, resolved, own, test=test, dry=dry)
    if not found:
        return None
    jobs, before = threaded(found.jobs), []
    if refit and resolved.by_epochs:
        if not (ordinary := task.prepare(dataset, fold, resolved, own, test=False, dry=dry)):
            return None
        before = threaded(ordinary.jobs)
        jobs = [job.model_copy(update={"needs": [run.id]}) for job, run in zip(jobs, before, strict=True)]
    if size and not resolved.deterministic:
        before += jobs
        groups = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        jobs = [
            task.vote(group[0]).model_copy(update={"seed": seed, "needs": [job.id for job in group]})
            for seed, group in zip(seeds, groups, strict=True)
        ]
        jobs = threaded(jobs)
    elif size:
        raise design.study.fault(
            ("variants", variant, "ensemble"), "its search chose a model with no randomness. Remove this."
        )
    return replace(found, jobs=jobs, needed=before)
