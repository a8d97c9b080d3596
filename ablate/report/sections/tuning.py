"""What was explored on dev: searches and sweeps."""

from collections import Counter, defaultdict
from typing import Any

from ablate.report import wording
from ablate.report.document import Block, Bullets, Figure, Section, Table
from ablate.report.records import Records
from ablate.report.sections.results import MAX_PANELS, first
from ablate.report.wording import NOTHING, Scale
from ablate.store.manifest import RunRef, Search

MAX_JOBS = 30
_ENDINGS = {"budget": "", "exhausted": "space exhausted", "time": "time limit", None: "not ended"}


def searches(records: Records, scale: Scale) -> Section:
    blocks: list[Block] = []
    for dataset in records.manifest.datasets:
        if not (own := [search for search in records.searches if search.dataset == dataset.name]):
            continue
        columns = [("Variant", "l"), ("Trials", "r"), ("Pruned", "r"), ("Failed", "r"), ("Stopped", "l")]
        columns += [(f"Best dev {scale.name}", "r"), ("Best settings", "p")]
        notes = ["The best dev score is optimistic, being the best of many. Final runs use other seeds."]
        rows = [_search_row(records, search, scale) for search in own]
        blocks.append(
            Table.of(f"search {dataset.name}", f"Best settings on {dataset.name}.", columns, [rows], notes)
        )

        histories = [
            [_title(records, s), [[t.number, t.value, t.state] for t in s.trials]] for s in own if s.trials
        ]
        if histories:
            caption = f"Each search on {dataset.name}, trial by trial."
            caption += first(MAX_PANELS, len(histories), "searches")
            data = {
                "panels": histories[:MAX_PANELS],
                "axis": f"Dev {scale.name}",
                "direction": records.metric.direction,
            }
            blocks.append(Figure(f"search {dataset.name}", caption, "history", data))
        if weighed := [search for search in own if search.importances]:
            settings = list(dict.fromkeys(path for search in weighed for path in search.importances))
            rows = [
                [
                    _title(records, s),
                    *(f"{s.importances[p]:.2f}" if p in s.importances else NOTHING for p in settings),
                ]
                for s in weighed
            ]
            caption = f"How much each setting mattered on {dataset.name}."
            notes = ["Shares by PED-ANOVA. From a few dozen trials they are rough."]
            columns = [("Variant", "l"), *((path, "r") for path in settings)]
            blocks.append(Table.of(f"importances {dataset.name}", caption, columns, [rows], notes))
        elif histories:
            blocks.append(f"On {dataset.name}, the trials are too few to say which settings mattered most.")
    plans: dict[str, dict[str, None]] = defaultdict(dict)
    for search in records.searches:
        plans[_plan(search)][records.labels[search.variant]] = None
    if plans:
        blocks.append(Bullets([f"{wording.listing(names)}: {plan}" for plan, names in plans.items()]))
    return Section("Search", blocks)


def _title(records: Records, search: Search) -> str:
    return records.labels[search.variant] + (f", fold {search.fold}" if search.fold else "")


def _search_row(records: Records, search: Search, scale: Scale) -> list[str]:
    states = Counter(trial.state for trial in search.trials)
    top = next((trial for trial in search.trials if trial.number == search.best), None)
    found = [scale.plain(top.value), wording.point(top.point) or "the untuned ones"] if top else [NOTHING] * 2
    counts = [f"{len(search.trials)} of {search.budget}", str(states["pruned"]), str(states["failed"])]
    return [_title(records, search), *counts, _ENDINGS[search.ended], *found]


def _plan(search: Search) -> str:
    space = "; ".join(f"{path} {_range(values)}" for path, values in search.space.items())
    return (
        f"a budget of {wording.count(search.budget, 'trial')} "
        f"with {wording.count(len(search.seeds), 'seed')} each, "
        f"sampler {search.sampler}, pruner {search.pruner}, over {space}."
    )


def _range(values: Any) -> str:
    if not isinstance(values, dict):
        return f"in {wording.setting(values)}"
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
                records.labels[ref.variant],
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
            Table.of(f"sweep {sweep} {dataset}", f"Sweep {sweep} on {dataset}.", columns, [rows], notes)
        )
    return Section("Sweeps", blocks)
