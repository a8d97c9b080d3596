"""What a reader must know before trusting the figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from ablate.report import wording
from ablate.report.collecting import reason
from ablate.report.comparisons import Answer, Answers
from ablate.report.records import Records, Run
from ablate.report.sections import tuning
from ablate.store.manifest import RunRef, by_run

MAX_REASONS = 20


def warnings(records: Records, answers: Answers) -> list[str]:
    manifest = records.manifest
    found = list(records.results.doubts)
    found += [
        *alarms(records),
        *manifest.ignored,
        *_failures(records),
        *_missing(records),
        *_retested(records),
        *_waiting(records, answers),
        *_fragile(records, answers),
        *_cut_short(records),
        *_mixed_hardware(records),
        *tuning.doubts(records),
    ]
    for dataset in manifest.datasets:
        name = dataset.name if wording.on(dataset.name, manifest) else ""
        found += [text if name in text else f"{name}: {text}" for text in dataset.warnings]
    return list(dict.fromkeys([*found, *manifest.warnings]))


def alarms(records: Records) -> list[str]:
    """The warnings that the terminal shows too."""
    doubted = [(run.ref, text) for run in records.runs for text in run.result.warnings]
    found = [
        f"Left out as wrong, since {text}: {_runs(records, uses)}. 'ablate run' trains such runs again."
        for text, uses in _by_reason(records.wrong).items()
    ]
    found += [
        f"The search of {_named(records, search.variant, search.dataset)} is left out, since it was guided "
        "by wrong runs."
        for search in records.spoilt
    ]
    found += [
        f"The scores are valid, but {text} is missing or damaged: {_runs(records, uses)}."
        for text, uses in _by_reason(records.damaged).items()
    ]
    reasons = list(_by_reason(doubted).items())
    found += [f"{_runs(records, uses)}: {text}." for text, uses in reasons[:MAX_REASONS]]
    if rest := {ref.id for _, uses in reasons[MAX_REASONS:] for ref in uses}:
        found.append(f"More runs have warnings in their result.json: {', '.join(sorted(rest))}.")
    found += _no_predictions(records)
    return list(dict.fromkeys([*found, *_identical(records), *_unpaired(records), *_unmeasured(records)]))


def _by_reason(found: Iterable[tuple[RunRef, str]]) -> dict[str, list[RunRef]]:
    by_reason = defaultdict(list)
    for ref, text in found:
        by_reason[reason(text)].append(ref)
    return by_reason


def _named(records: Records, variant: str, dataset: str) -> str:
    return records.labels[variant] + wording.on(dataset, records.manifest)


def _runs(records: Records, uses: Iterable[RunRef]) -> str:
    return wording.listing((f"{records.place(ref)} ({ref.id})" for ref in uses), 6, "; ")


def _failures(records: Records) -> Iterator[str]:
    by_reason = _by_reason(records.failed)
    for text, uses in list(by_reason.items())[:MAX_REASONS]:
        why = text and f" Reason: {text}."
        yield f"{wording.count(len(uses), 'run')} failed: {_runs(records, uses)}.{why}"
    if rest := sum(map(len, list(by_reason.values())[MAX_REASONS:])):
        hint = "" if records.imported else "; 'ablate status' lists them"
        yield f"{wording.count(rest, 'more run')} failed for other reasons{hint}."


def _unmeasured(records: Records) -> Iterator[str]:
    """Each of `metrics` that some run lacks."""
    for metric in records.further:
        lacking = {
            split: [
                run.ref for run in records.runs if (s := run.scores(split)) and metric.name not in s.values
            ]
            for split in ("dev", "test")
        }
        if records.runs and metric.name not in records.found_metrics:
            found = wording.listing(records.found_metrics, 30)
            yield f"No run has the metric '{metric.name}', so its columns are empty. The runs have {found}."
            continue
        for split, uses in lacking.items():
            if uses and (run := records.run(uses[0])) and (scores := run.scores(split)):
                yield (
                    f"There is no {split} {metric.name} for {wording.count(len(uses), 'run')}: "
                    f"{_tally(records, uses)}. The first has {wording.listing(sorted(scores.values), 30)}."
                )


def _retested(records: Records) -> Iterator[str]:
    if records.looks and records.margin != records.manifest.margin:
        before, now = (
            f"a margin of {m:g}" if m else "no margin" for m in (records.manifest.margin, records.margin)
        )
        yield (
            f"Seeds were added with {before}, and this report tests them with {now}. The 5% limit on false "
            "verdicts holds only for a margin that was chosen first. State both in a paper."
        )


def _waiting(records: Records, answers: Answers) -> Iterator[str]:
    if answers.needed:
        due = wording.count(sum(map(len, answers.needed.values())), "seed")
        places = wording.listing(_named(records, name, dataset) for dataset, name in answers.needed)
        yield (
            f"The next interim analysis needs {due}, of {places}. Until 'ablate run' has trained them, the "
            "verdicts are those of the earlier analyses."
        )


def _fragile(records: Records, answers: Answers) -> Iterator[str]:
    """What the tests say of their own verdicts."""

    def pair(variant: str, against: str) -> str:
        return f"{records.labels[variant]} against {records.labels[against]}"

    def on(dataset: str) -> str:
        return f" on {dataset}" if len(records.manifest.datasets) > 1 else ""

    named: list[tuple[Answer, str]] = [
        (c, pair(c.variant, c.against) + on(c.dataset)) for c in answers.comparisons
    ]
    named += [(c, f"{pair(c.variant, c.against)} over the datasets") for c in answers.pooled]
    named += [(e, f"the effect of {e.effect}{on(e.dataset)}") for e in answers.effects]
    by_text = defaultdict(list)
    for answer, name in named:
        if text := answer.finding.warning:
            by_text[text].append(name)
    for text, names in by_text.items():
        yield f"{text} This concerns {wording.listing(names, comma='; ')}."


def _identical(records: Records) -> Iterator[str]:
    """Other runs with the very same scores: most often, a setting that the model never reads."""
    for dataset in [] if records.imported else records.manifest.datasets:
        scored = records.scored(dataset)
        runs = {name: {(run.ref.seed, run.ref.fold): run for run in s.runs} for name, s in scored.items()}
        pairs = [
            f"{records.labels[one]} and {records.labels[other]}"
            for one, other in combinations(scored, 2)
            if (shared := runs[one].keys() & runs[other].keys())
            and all(_twins(runs[one][key], runs[other][key], records.split) for key in shared)
            # Runs that predict nothing score alike whatever their settings, and have their own warning.
            and not all(_silent(records, runs[one][key]) for key in shared)
        ]
        if pairs:
            yield wording.opening(
                dataset.name,
                records.manifest,
                "these variants have different runs but identical scores on every seed: "
                f"{wording.listing(pairs, comma='; ')}. Check that the model uses the settings in which "
                "they differ.",
            )


def _unpaired(records: Records) -> Iterator[str]:
    """Scores of different test sets, or of runs that dropped examples."""
    for dataset in [] if records.imported else records.manifest.datasets:
        seeds = [scores for sample in records.scored(dataset).values() for scores in sample.seeds]
        sizes = sorted({len(scores.counts) for scores in seeds if scores.unit == "example"} - {0})
        if len(sizes) > 1:
            yield wording.opening(
                dataset.name,
                records.manifest,
                f"runs were scored on {sizes[0]:,} to {sizes[-1]:,} examples. Runs with different examples "
                "are compared over seeds only. Check whether they should have the same examples.",
            )


def _twins(one: Run, other: Run, split: str) -> bool:
    a, b = one.scores(split), other.scores(split)
    return bool(a and b and one.ref.id != other.ref.id and (a.values, a.counts) == (b.values, b.counts))


def _missing(records: Records) -> Iterator[str]:
    if uses := records.unfinished:
        verb = "is" if len(uses) == 1 else "are"
        yield f"{wording.count(len(uses), 'run')} {verb} not finished: {_tally(records, uses)}."
    for search in records.manifest.searches:
        where = f"The search of {_named(records, search.variant, search.dataset)}"
        where += f", fold {search.fold}," if search.fold else ""
        if search.ended is None:
            yield f"{where} has not ended: it has {len(search.trials)} of {search.budget} trials."
        elif search.best is None:
            why = next((f" Reason: {reason(t.reason)}." for t in search.trials if t.reason), "")
            yield f"{where} finished no trial, so it has no final runs.{why}"


def _shown(records: Records) -> list[Run]:
    kinds = ("final", "factor"), ("needed",)
    shown = by_run(run.ref for some in kinds for run in records.runs if run.ref.kind in some)
    return [run for first, *_ in shown.values() if (run := records.run(first))]


def _cut_short(records: Records) -> Iterator[str]:
    if cut := [run.ref for run in _shown(records) if 0 < run.result.epochs == run.result.best_epoch]:
        yield (
            f"In {wording.count(len(cut), 'run')} the best epoch was the last, so longer training may score "
            f"better: {_tally(records, cut)}."
        )


def _mixed_hardware(records: Records) -> Iterator[str]:
    """Times are averaged and compared within a dataset, so only a mix within one misleads."""
    machines: dict[str, dict[str, list[RunRef]]] = defaultdict(lambda: defaultdict(list))
    for run in _shown(records):
        variant = records.variants[run.ref.variant]
        # A vote's time is its members', wherever it was counted.
        vote = variant.members and run.ref.kind == "final"
        if run.result.hardware and not variant.external and not vote:
            machines[run.ref.dataset][run.result.hardware].append(run.ref)
    for found in machines.values():
        if len(found) > 1:
            places = [f"{_tally(records, uses)} on {hardware}" for hardware, uses in found.items()]
            yield (
                "Times and speeds are not comparable, since the runs used different hardware: "
                f"{wording.listing(places, comma='; ')}."
            )


def _no_predictions(records: Records) -> Iterator[str]:
    if silent := [run.ref for run in _shown(records) if _silent(records, run)]:
        yield f"{wording.count(len(silent), 'run')} predicted nothing: {_tally(records, silent)}."


def _silent(records: Records, run: Run) -> bool:
    scores = run.result.test or run.result.dev
    predicted = [row[1] for row in scores.counts] if scores and records.metric.formula == "f1" else []
    return bool(predicted) and not any(predicted)


def _tally(records: Records, uses: Iterable[RunRef]) -> str:
    several = len(records.manifest.datasets) > 1
    groups = Counter((ref.variant, ref.dataset if several else "", ref.kind) for ref in uses)
    return wording.listing(
        f"{records.labels[variant]}{dataset and f' on {dataset}'} "
        f"({number if kind == 'final' else wording.count(number, f'{kind} run')})"
        for (variant, dataset, kind), number in groups.items()
    )
