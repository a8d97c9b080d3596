"""What a reader must know before trusting the figures."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from ablate.report import wording
from ablate.report.records import Records, Run
from ablate.store.manifest import RunRef, by_run

MAX_REASON = 300
MAX_REASONS = 20
_FOLDERS = re.compile(
    r"""(?<=['"])(?:/|[A-Za-z]:\\)[^'"\n]*[/\\]"""  # In quotes, a path may hold spaces.
    r"""|(?<![\w:/.~])(?:~?/|[A-Za-z]:\\)(?:[^\s/\\'"]+[/\\])+"""
)


def warnings(records: Records) -> list[str]:
    manifest = records.manifest
    found = [" ".join(_pathless(doubt, records).split()) for doubt in records.doubts]
    found += [
        *alarms(records),
        *manifest.ignored,
        *_failures(records),
        *_missing(records),
        *_suspect(records),
    ]
    for dataset in manifest.datasets:
        found += [text if dataset.name in text else f"{dataset.name}: {text}" for text in dataset.warnings]
    return list(dict.fromkeys([*found, *manifest.warnings]))


def alarms(records: Records) -> list[str]:
    """The warnings that the terminal shows too."""
    doubted = [(run.ref, text) for run in records.runs for text in run.result.warnings]
    found = [
        f"Left out as wrong, since {text}: {_runs(records, uses)}. 'ablate run' trains such runs again."
        for text, uses in _by_reason(records, records.wrong).items()
    ]
    found += [
        f"The search of {records.labels[search.variant]} on {search.dataset} is left out: "
        "wrong runs steered it."
        for search in records.spoilt
    ]
    found += [
        f"The scores stand, but {text} is missing or damaged: {_runs(records, uses)}."
        for text, uses in _by_reason(records, records.damaged).items()
    ]
    reasons = list(_by_reason(records, doubted).items())
    found += [f"{_runs(records, uses)}: {text}." for text, uses in reasons[:MAX_REASONS]]
    if rest := {ref.id for _, uses in reasons[MAX_REASONS:] for ref in uses}:
        found.append(f"More runs have warnings in their result.json: {', '.join(sorted(rest))}.")
    return list(dict.fromkeys([*found, *_identical(records)]))


def reason(text: str, records: Records) -> str:
    """Why a run failed, on one line, with files by base name: a report is passed around."""
    text = " ".join(_pathless(text, records).split())
    return (text[:MAX_REASON] + "…" if len(text) > MAX_REASON else text).rstrip(".")


def _pathless(text: str, records: Records) -> str:
    return _FOLDERS.sub("", text.replace(str(records.home), "ABLATE_HOME"))


def _by_reason(records: Records, found: Iterable[tuple[RunRef, str]]) -> dict[str, list[RunRef]]:
    by_reason = defaultdict(list)
    for ref, text in found:
        by_reason[reason(text, records)].append(ref)
    return by_reason


def _runs(records: Records, uses: Iterable[RunRef]) -> str:
    return wording.listing((f"{records.place(ref)} ({ref.id})" for ref in uses), 6, "; ")


def _failures(records: Records) -> Iterator[str]:
    by_reason = _by_reason(records, records.failed)
    for text, uses in list(by_reason.items())[:MAX_REASONS]:
        yield f"{wording.count(len(uses), 'run')} failed: {_runs(records, uses)}. Reason: {text}."
    if rest := sum(map(len, list(by_reason.values())[MAX_REASONS:])):
        yield f"{wording.count(rest, 'more run')} failed for other reasons; 'ablate status' lists them."


def _identical(records: Records) -> Iterator[str]:
    """Other runs with the very same scores: most often, a setting that the model never reads."""
    for dataset in records.manifest.datasets:
        scored = records.scored(dataset)
        runs = {name: {(run.ref.seed, run.ref.fold): run for run in s.runs} for name, s in scored.items()}
        pairs = [
            f"{records.labels[one]} and {records.labels[other]}"
            for one, other in combinations(scored, 2)
            if (shared := runs[one].keys() & runs[other].keys())
            and all(_twins(runs[one][key], runs[other][key], records.split) for key in shared)
        ]
        if pairs:
            yield (
                f"On {dataset.name}, these variants have different runs but identical scores on every seed: "
                f"{wording.listing(pairs, comma='; ')}. Check that what sets them apart reaches the model."
            )


def _twins(one: Run, other: Run, split: str) -> bool:
    a, b = one.scores(split), other.scores(split)
    return bool(a and b and one.ref.id != other.ref.id and (a.values, a.counts) == (b.values, b.counts))


def _missing(records: Records) -> Iterator[str]:
    if uses := records.unfinished:
        verb = "is" if len(uses) == 1 else "are"
        yield f"{wording.count(len(uses), 'run')} {verb} not finished: {_tally(records, uses)}."
    for search in records.manifest.searches:
        where = f"The search of {records.labels[search.variant]} on {search.dataset}"
        where += f", fold {search.fold}," if search.fold else ""
        if search.ended is None:
            yield f"{where} has not ended: it has {len(search.trials)} of {search.budget} trials."
        elif search.best is None:
            why = next((f" Reason: {reason(t.reason, records)}." for t in search.trials if t.reason), "")
            yield f"{where} finished no trial, so it has no final runs.{why}"


def _suspect(records: Records) -> Iterator[str]:
    shown = by_run(run.ref for run in records.runs if run.ref.kind in ("final", "factor"))
    runs = [run for first, *_ in shown.values() if (run := records.run(first))]
    if cut := [run.ref for run in runs if 0 < run.result.epochs == run.result.best_epoch]:
        yield (
            f"In {wording.count(len(cut), 'run')} the best epoch was the last, so longer training may score "
            f"better: {_tally(records, cut)}."
        )
    if records.metric.formula == "f1" and (silent := [run.ref for run in runs if _silent(run)]):
        yield f"{wording.count(len(silent), 'run')} predicted nothing: {_tally(records, silent)}."


def _silent(run: Run) -> bool:
    scores = run.result.test or run.result.dev
    predicted = [row[1] for row in scores.counts] if scores else []
    return bool(predicted) and not any(predicted)


def _tally(records: Records, uses: Iterable[RunRef]) -> str:
    several = len(records.manifest.datasets) > 1
    groups = Counter((ref.variant, ref.dataset if several else "", ref.kind) for ref in uses)
    return wording.listing(
        f"{records.labels[variant]}{dataset and f' on {dataset}'} "
        f"({number if kind == 'final' else wording.count(number, f'{kind} run')})"
        for (variant, dataset, kind), number in groups.items()
    )
