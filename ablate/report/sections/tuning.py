"""What was explored on dev: searches and sweeps."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import le
from typing import Any

from ablate.report import wording
from ablate.report.document import Block, Bullets, Figure, Section, Table
from ablate.report.records import Records
from ablate.report.sections.results import MAX_PANELS, first
from ablate.report.wording import NOTHING, Scale
from ablate.store.manifest import RunRef, Search, Trial
from ablate.study.file.search_spec import TIME

MAX_JOBS = 30
NEARLY_ALL, FEW_PRUNED = 0.85, 3
EDGE = 0.05
"""The share of a continuous range, at each end, that counts as its edge."""
_ENDINGS = {"budget": "", "exhausted": "space exhausted", "time": "time limit", None: "not ended"}


def searches(records: Records, scale: Scale) -> Section:
    blocks: list[Block] = []
    for dataset in records.manifest.datasets:
        if not (own := [search for search in records.searches if search.dataset == dataset.name]):
            continue
        columns = [("Variant", "l"), ("Trials", "r"), ("Pruned", "r"), ("Failed", "r"), ("Stopped", "l")]
        columns += [(f"Best dev {scale.name}", "r"), ("Best settings", "p")]
        notes = [
            "The best dev score is optimistic, since it is the best of many trials. Final runs use other "
            "seeds."
        ]
        if goals := list(own[0].objectives):
            notes.append(f"The best trial is the one with the best {goals[0]}, the first objective.")
        rows = [_search_row(records, search, scale) for search in own]
        blocks.append(
            Table.of(
                f"search {dataset.name}",
                f"Best settings{wording.on(dataset.name, records.manifest)}.",
                columns,
                [rows],
                notes,
                dataset=dataset.name,
            )
        )

        histories = [
            [_title(records, s), [[t.number, t.value, t.state] for t in s.trials]] for s in own if s.trials
        ]
        if histories:
            caption = f"Each search{wording.on(dataset.name, records.manifest)}, trial by trial."
            caption += first(MAX_PANELS, len(histories), "searches")
            data = {
                "panels": histories[:MAX_PANELS],
                "axis": f"Dev {scale.name}",
                "direction": records.metric.direction,
            }
            blocks.append(Figure(f"search {dataset.name}", caption, "history", data, dataset=dataset.name))
        blocks += _fronts(records, own, scale)
        if weighed := [search for search in own if search.importances]:
            settings = list(dict.fromkeys(path for search in weighed for path in search.importances))
            rows = [
                [
                    _title(records, s),
                    *(f"{s.importances[p]:.2f}" if p in s.importances else NOTHING for p in settings),
                ]
                for s in weighed
            ]
            caption = f"Hyperparameter importance{wording.on(dataset.name, records.manifest)}."
            notes = [
                "Relative importance by PED-ANOVA. With only a few dozen trials, these are rough estimates."
            ]
            notes += [f"They refer to the objective {goals[0]}."] if goals else []
            columns = [("Variant", "l"), *((path, "r") for path in settings)]
            blocks.append(
                Table.of(f"importances {dataset.name}", caption, columns, [rows], notes, dataset=dataset.name)
            )
        elif histories:
            blocks.append(
                wording.opening(
                    dataset.name,
                    records.manifest,
                    "there are too few trials to estimate hyperparameter importance.",
                )
            )
    plans: dict[str, dict[str, None]] = defaultdict(dict)
    for search in records.searches:
        plans[_plan(search)][records.plain_labels[search.variant]] = None
    if plans:
        blocks.append(Bullets([f"{wording.listing(names)}: {plan}" for plan, names in plans.items()]))
    return Section("Search", blocks)


def front(search: Search) -> list[Trial]:
    """The finished trials that no other matches on every objective and beats on one. The best come first."""
    signs = [1 if way == "min" else -1 for way in search.objectives.values()]
    costs = {
        t.number: [s * v for s, v in zip(signs, t.values, strict=True)] for t in search.trials if t.values
    }
    found: list[Trial] = []
    # In this order, a trial can be dominated only by an earlier one.
    for trial in sorted((t for t in search.trials if t.values), key=lambda trial: costs[trial.number]):
        own = costs[trial.number]
        if not any(costs[t.number] != own and all(map(le, costs[t.number], own)) for t in found):
            found.append(trial)
    return found


def _fronts(records: Records, own: list[Search], scale: Scale) -> list[Block]:
    dataset, goals = own[0].dataset, own[0].objectives
    if len(goals) < 2 or not (own := [search for search in own if search.best is not None]):
        return []
    costs = {"parameters": "Parameters", TIME: "Seconds"}
    heads = [
        costs.get(name) or f"Dev {scale.name if name == records.metric.name else name}" for name in goals
    ]

    def cell(name: str, value: float) -> str:
        if name == records.metric.name:
            return scale.plain(value)
        return f"{value:,.0f}" if name == "parameters" or abs(value) >= 1000 else f"{value:.4g}"

    groups, panels = [], []
    for search in own:
        shown = {trial.number: trial for trial in front(search)}
        roles = dict.fromkeys(shown, "on the front") | {search.best: "final runs"}
        points = [
            [t.values[1], t.values[0], roles.get(t.number, "dominated")] for t in search.trials if t.values
        ]
        panels.append([_title(records, search), points])
        # Time breaks no tie, so a quicker trial with equal scores may have put the winner off the front.
        shown = {t.number: t for t in search.trials if t.number == search.best} | shown
        groups.append(
            [
                [
                    _title(records, search),
                    str(number),
                    *map(cell, goals, trial.values),
                    "yes" if number == search.best else "",
                    wording.point(trial.point),
                ]
                for number, trial in shown.items()
            ]
        )
    columns = [
        ("Variant", "l"),
        ("Trial", "r"),
        *((head, "r") for head in heads),
        ("Finals", "l"),
        ("Settings", "p"),
    ]
    ways = wording.listing(f"{name} ({way})" for name, way in goals.items())
    notes = [
        f"Objectives: {ways}. A trial is on the front if no other is as good on all and better on one.",
        "The final runs take the trial that is best on the first objective. Ties go to the next objective, "
        "and then to the earlier trial.",
    ]
    notes += [
        "Seconds depend on the machine and its load. They are not used to select a trial or to break ties."
    ] * (TIME in goals)
    caption = f"The finished trials{wording.on(dataset, records.manifest)}, by the first two objectives."
    data = {"panels": panels[:MAX_PANELS], "x": heads[1], "y": heads[0]}
    return [
        Table.of(
            f"front {dataset}",
            f"The Pareto front{wording.on(dataset, records.manifest)}.",
            columns,
            groups,
            notes,
            dataset=dataset,
        ),
        Figure(
            f"front {dataset}",
            caption + first(MAX_PANELS, len(panels), "searches"),
            "front",
            data,
            dataset=dataset,
        ),
    ]


def doubts(records: Records) -> Iterator[str]:
    for search in records.searches:
        for caution in cautions(search):
            where = wording.on(search.dataset, records.manifest)
            yield f"The search of {_title(records, search)}{where}: {caution}"


def cautions(search: Search) -> Iterator[str]:
    """Why a search that has ended may have missed the best settings."""
    if not search.ended or search.best is None:
        return
    pruned = [trial.number for trial in search.trials if trial.state == "pruned"]
    # A record of the first release does not say where the start-up ended.
    start = search.judged_from or min(pruned, default=0)
    judged = [trial for trial in search.trials[start:] if trial.state != "failed"]
    if len(pruned) >= max(FEW_PRUNED, NEARLY_ALL * len(judged)):
        yield (
            f"{len(pruned)} of the {len(judged)} trials after the startup trials were pruned, which may "
            "have excluded settings that converge slowly. Raise `search.warmup`, or set `search.pruner: "
            "none`."
        )
    point = search.trials[search.best].point if search.trials[1:] else {}
    if edges := [
        f"{path} = {wording.setting(value, wording.DRAWN)} ({side})"
        for path, value in point.items()
        if (side := _edge(search.space[path], value))
    ]:
        found = wording.listing(edges)
        yield f"the best value lies at the edge of its range: {found}. A wider range may do better."


def _edge(entry: Any, value: Any) -> str | None:
    """Of fewer than three values each is an edge, and 0, or a count of 1, has none below it."""
    values, slack = entry.get("values", entry) if isinstance(entry, dict) else entry, 0.0
    if isinstance(values, list):
        if len(values) < 3 or not all(type(choice) in (int, float) for choice in values):
            return None
        low, high = min(values), max(values)
        share = (value - low) / (high - low)
    else:
        low, high = values["low"], values["high"]
        if step := values.get("step", type(low) is type(high) is int):
            if (steps := math.floor((high - low) / step + 1e-9)) < 2:
                return None
            share = round((value - low) / step) / steps
        else:
            at, start, end = (math.log(x) if values.get("log") else x for x in (value, low, high))
            share, slack = (at - start) / (end - start), EDGE
    if share <= slack and low != 0 and not (low == 1 and type(low) is int):
        return "low"
    return "high" if share >= 1 - slack else None


def _title(records: Records, search: Search) -> str:
    return records.plain_labels[search.variant] + (f", fold {search.fold}" if search.fold else "")


def _search_row(records: Records, search: Search, scale: Scale) -> list[str]:
    states = Counter(trial.state for trial in search.trials)
    top = next((trial for trial in search.trials if trial.number == search.best), None)
    found = [scale.plain(top.value), wording.point(top.point) or "the untuned ones"] if top else [NOTHING] * 2
    counts = [f"{len(search.trials)} of {search.budget}", str(states["pruned"]), str(states["failed"])]
    return [_title(records, search), *counts, _ENDINGS[search.ended], *found]


def _plan(search: Search) -> str:
    warmup = f" (warm-up {search.warmup})" if search.warmup and search.pruner != "none" else ""
    space = "; ".join(f"{path} {_range(values)}" for path, values in search.space.items())
    return (
        f"a budget of {wording.count(search.budget, 'trial')} "
        f"with {wording.count(len(search.seeds), 'seed')} each, "
        f"sampler {search.sampler}, pruner {search.pruner}{warmup}, over {space}."
    )


def _range(values: Any) -> str:
    if not isinstance(values, dict):
        return f"in {wording.setting(values)}"
    if when := values.get("when"):
        rest = values.get("values") or {key: value for key, value in values.items() if key != "when"}
        met = (f"{path} is {' or '.join(map(wording.setting, wanted))}" for path, wanted in when.items())
        return f"{_range(rest)} where {' and '.join(met)}"
    how = (
        " on a log scale"
        if values.get("log")
        else f" in steps of {values['step']}"
        if values.get("step")
        else ""
    )
    return f"from {wording.setting(values['low'])} to {wording.setting(values['high'])}{how}"


def sweeps(records: Records, scale: Scale) -> Section:
    grouped: dict[tuple[str, str], list[RunRef]] = defaultdict(list)
    for ref in records.manifest.uses:
        if ref.kind == "sweep":
            grouped[ref.sweep or "", ref.dataset].append(ref)
    failed = {ref.id for ref, _ in records.failed}
    sign = -1 if records.metric.direction == "max" else 1
    blocks: list[Block] = []
    for (sweep, dataset), uses in sorted(grouped.items()):
        jobs = []
        for ref in uses:
            dev = run.result.dev if (run := records.run(ref)) else None
            state = (
                "done" if dev else "pruned" if ref.pruned else "failed" if ref.id in failed else "unfinished"
            )
            jobs.append((dev.values[records.metric.name] if dev else None, state, ref))
        jobs.sort(key=lambda job: (job[0] is None, sign * (job[0] or 0), job[2].id))
        settings = list(dict.fromkeys(path for ref in uses for path in ref.point))
        rows = [
            [
                records.plain_labels[ref.variant],
                *(
                    wording.setting(ref.point[path], wording.DRAWN) if path in ref.point else NOTHING
                    for path in settings
                ),
                *(str(ref.fold or ""), str(ref.seed), scale.plain(value), state),
            ]
            for value, state, ref in jobs[:MAX_JOBS]
        ]
        columns = [("Variant", "l"), *((path, "r") for path in settings), ("Fold", "r"), ("Seed", "r")]
        columns += [(f"Dev {scale.name}", "r"), ("State", "l")]
        tally = wording.listing(
            f"{number:,} {state}" for state, number in Counter(job[1] for job in jobs).items()
        )
        notes = [f"Jobs: {tally}; the best first.{first(MAX_JOBS, len(jobs), 'jobs')}"]
        notes.append("Each is a single run, so the best score is optimistic.")
        blocks.append(
            Table.of(
                f"sweep {sweep} {dataset}",
                f"Sweep {sweep}{wording.on(dataset, records.manifest)}.",
                columns,
                [rows],
                notes,
            )
        )
    return Section("Sweeps", blocks)
