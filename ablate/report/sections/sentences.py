"""One short line for each answer, and what its marks mean."""

from collections.abc import Iterable
from itertools import product

from ablate.report import wording
from ablate.report.comparisons import Answer, Comparison, Effect, PooledComparison, seeds_used
from ablate.report.records import Records
from ablate.report.wording import MARKS, Scale, named
from ablate.stats import ALPHA, Pooled

OUTCOMES = (*MARKS, "not tested")


def mark(answer: Answer) -> str:
    return MARKS.get(answer.outcome, "?") if answer.difference else ""


def flags(answer: Answer) -> str:
    return wording.flags(answer.failed, answer.partial)


def unfinished(records: Records) -> str:
    """After a verdict. Imported runs that did not finish never will."""
    return " on the finished runs" if records.imported else " so far"


def legend(records: Records, answers: Iterable[Answer]) -> list[str]:
    """A table's note on the marks of these answers."""
    outcomes = {answer.outcome for answer in answers if answer.difference}
    tested = [
        f"{MARKS[verdict]} {_meaning(verdict, records) or verdict}"
        for verdict in MARKS
        if verdict in outcomes
    ]
    notes = [f"{', '.join(tested)} (5% level, corrected for multiple tests)."] if tested else []
    return notes + (["? Could not be tested."] if "not tested" in outcomes else [])


def early(records: Records, answers: Iterable[Answer]) -> list[str]:
    """A note, if one of these tests leaves out seeds that the means beside it have."""
    tested = (answer for answer in answers if answer.difference and answer.finding.look)
    if any(n < len(records.finals[key].seeds) for a in tested for key, n in seeds(records, a).items()):
        return ["A test that stopped early uses fewer seeds than the means, so its Δ may differ from theirs."]
    return []


def seeds(records: Records, answer: Answer) -> dict[tuple[str, str], int]:
    """How many seeds its difference rests on, by dataset and variant."""
    if isinstance(answer, Effect):
        keys = product([answer.dataset], records.manifest.cells)
    elif isinstance(answer, Comparison):
        keys = product([answer.dataset], [answer.variant, answer.against])
    else:
        assert isinstance(answer, PooledComparison) and isinstance(answer.difference, Pooled)
        keys = product(answer.difference.datasets, [answer.variant, answer.against])
    return {key: seeds_used(records, *key, answer.finding.look) for key in keys}


def pair(records: Records, answer: Comparison | PooledComparison) -> str:
    return f"{named(records.labels[answer.variant])} vs {named(records.labels[answer.against])}"


def comparison(records: Records, answer: Comparison, scale: Scale) -> str:
    names, start = (answer.variant, answer.against), pair(records, answer) + _where(records, answer.dataset)
    if same_runs(records, answer):
        return f"{start}: no difference, since their settings give the same runs."
    text = f"{start}: {_verdict(records, answer, scale)}"
    lone = any(
        records.variants[name].external and len(records.finals[answer.dataset, name].runs) == 1
        for name in names
    )
    if lone and answer.difference and answer.difference.untested == "one seed" and not records.imported:
        text += " Give a file per seed, or set 'deterministic: true' for a system with no randomness."
    return text + _uneven(records, names) + survivors(records, answer.dataset, names)


def same_runs(records: Records, answer: Comparison) -> bool:
    ours, theirs = (records.finals[answer.dataset, name].runs for name in (answer.variant, answer.against))
    return [run.ref.id for run in ours] == [run.ref.id for run in theirs]


def pooled(records: Records, answer: PooledComparison, scale: Scale) -> str:
    found = answer.difference
    assert isinstance(found, Pooled)
    text = f"{pair(records, answer)} over {len(found.datasets)} datasets{_where(records, None)}: "
    text += f"{_verdict(records, answer, scale)} {agreement(records, found)}"
    return text + _uneven(records, (answer.variant, answer.against)) + _failed(answer)


def effect(records: Records, answer: Effect, scale: Scale, family: Iterable[Effect]) -> str:
    """A main effect is a mean over the other components, which misleads where it interacts with one."""
    start = f"{'Interaction' if is_interaction(records, answer) else 'Effect of'} {named(answer.effect)}"
    text = f"{start}{_where(records, answer.dataset)}: {_verdict(records, answer, scale)}"
    found = {e.effect for e in family if e.dataset == answer.dataset and e.verdict in ("better", "worse")}
    if partners := [
        named(other)
        for other in next(iter(records.manifest.cells.values()))
        if found & {f"{answer.effect}:{other}", f"{other}:{answer.effect}"}
    ]:
        text += f" This is an average: the effect depends on {wording.listing(partners)}."
    return text + _failed(answer)


def is_interaction(records: Records, answer: Effect) -> bool:
    return answer.effect not in next(iter(records.manifest.cells.values()))


def agreement(records: Records, found: Pooled, always: bool = False) -> str:
    """Wins, and whether the datasets disagree. Unless `always`, it is silent where they do not."""
    text = f"Wins on {found.wins(records.metric.direction)} of {len(found.datasets)}"
    if (p := found.p_heterogeneity) is not None and (always or p < ALPHA):
        words = (
            "the difference varies between datasets"
            if p < ALPHA
            else "no evidence that the difference varies between datasets"
        )
        text += f"; {words} ({wording.p_clause(p)})"
    return text + (
        f". Left out, since they could not be tested: {wording.listing(found.left_out, 4)}."
        if found.left_out
        else "."
    )


def survivors(records: Records, dataset: str, names: Iterable[str]) -> str:
    """A sentence, with a space before it, on those of these variants that failed on some seeds."""
    parts = [
        f"{named(records.labels[name])} has {len(s.seeds)} of {s.due} seeds "
        f"({wording.count(len(s.failed), 'run')} failed)"
        for name in names
        if (s := records.finals[dataset, name]).failed
    ]
    return f" This uses only the seeds that finished: {wording.listing(parts)}." if parts else ""


def _verdict(records: Records, answer: Answer, scale: Scale) -> str:
    found, finding = answer.difference, answer.finding
    assert found
    delta = f"{scale.signed(found.delta)} {scale.name}"
    so_far = unfinished(records) if flags(answer) == wording.UNFINISHED else ""
    if finding.p_adjusted is None or found.low is None or found.high is None:
        why = {
            "one seed": "one seed gives no estimate of variance",
            "one document": "it was scored on only one document, example or block of sentences",
            "no spread": "every seed gave the same score",
        }[found.untested or "one seed"]
        return f"{delta}{so_far}, not tested, since {why}."
    word, corrected = scale.verdict(answer.verdict) + so_far, scale.interval(finding.low, finding.high)
    if meaning := _meaning(answer.verdict, records):
        return f"{word} ({meaning}), {delta} (corrected interval {corrected})."
    figures = f"95% interval {scale.interval(found.low, found.high)}"
    if answer.verdict != "inconclusive":
        return f"{word}, {delta} ({figures}; adjusted {wording.p_clause(finding.p_adjusted)})."
    if not found.low <= 0 <= found.high:
        return f"{word}, {delta} ({figures}, but {corrected} after correction, which includes 0)."
    return f"{word}, {delta} ({figures})."


def _meaning(verdict: str, records: Records) -> str:
    """Of a margin's verdict. It avoids the word 'loss', which may be the metric's name."""
    size = wording.setting(records.margin)
    meanings = {
        "equivalent": f"within ±{size}",
        "no-gain": f"not better by {size} or more",
        "no-loss": f"not worse by {size} or more",
    }
    return meanings.get(verdict, "")


def _where(records: Records, dataset: str | None) -> str:
    place = f" on {dataset}" if dataset and len(records.manifest.datasets) > 1 else ""
    return place + (" (dev)" if records.split == "dev" else "")


def _uneven(records: Records, names: tuple[str, str]) -> str:
    tuned = [records.labels[name] for name in names if name in records.tuned]
    text = f" Only {named(tuned[0])} was tuned." if len(tuned) == 1 else ""
    if len(refitted := [records.labels[name] for name in names if records.variants[name].refit]) == 1:
        text += f" This is not like for like: only {named(refitted[0])} trained on dev too."
    return text


def _failed(answer: Answer) -> str:
    runs = wording.count(answer.failed, "run")
    return f" This uses only the seeds that finished: {runs} failed." if answer.failed else ""
