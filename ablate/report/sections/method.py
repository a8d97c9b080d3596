"""What a paper's method section needs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ablate.report import wording
from ablate.report.comparisons import Answer, Answers
from ablate.report.document import Block, Bullets, Command, Section, Table
from ablate.report.records import Records
from ablate.report.sections.ticks import Ticks
from ablate.report.wording import NOTHING
from ablate.stats import ALPHA
from ablate.store.manifest import VariantRecord
from ablate.study import paths

MAX_FILES = 12
MAX_NAMED = 3


def data(records: Records) -> Section:
    datasets = records.manifest.datasets
    measures = list(
        dict.fromkeys(key for d in datasets for fold in d.sizes for size in fold.values() for key in size)
    )
    measures.sort(key=lambda key: key != "documents")
    groups, facts = [], []
    for dataset in datasets:
        rows: list[list[str]] = []
        for index, (fold, digests) in enumerate(zip(dataset.fold_numbers, dataset.folds, strict=True)):
            sizes = dataset.sizes[index] if dataset.sizes else {}
            # Where code makes the splits, they have one digest and no sizes.
            for split, digest in digests.items() if sizes or len(set(digests.values())) > 1 else ():
                size = sizes.get(split, {})
                numbers = [f"{size[key]:,}" if key in size else NOTHING for key in measures]
                rows.append(["" if rows else dataset.name, str(fold or ""), split, *numbers, digest])
        groups.append(rows)
        files = wording.listing((f"{name} ({digest})" for name, digest in dataset.files.items()), MAX_FILES)
        texts = [dataset.credit, *dataset.notes, files and f"Read from {files}"]
        if text := " ".join(f"{text.rstrip('.')}." for text in texts if text):
            facts.append(f"{dataset.name}: {text}")
    columns = [
        ("Dataset", "l"),
        ("Fold", "r"),
        ("Split", "l"),
        *((wording.capital(key), "r") for key in measures),
    ]
    notes = ["The digest is a prefix of the stored split's SHA-256."]
    table = Table.of("data", "The splits.", [*columns, ("Digest", "l")], groups, notes)
    return Section("Data", [*([table] if any(groups) else []), *([Bullets(facts)] if facts else [])])


def method(records: Records, answers: Answers) -> Section:
    facts, command = list(_statistics(records, answers)), records.manifest.command
    if records.imported:
        made: list[Block] = ["This command made the report:", Command(command)] if command else []
        return Section("Method", [*([Bullets(facts)] if facts else []), *made])
    facts += [*_resources(records), *_machines(records), _compute(records)]
    blocks: list[Block] = [*_settings(records), Bullets(facts), "This command reproduces the study:"]
    return Section("Method", [*blocks, Command(command)])


def _statistics(records: Records, answers: Answers) -> Iterator[str]:
    """The tests that were used, by name."""
    seeds = (sample.seeds[0] for sample in records.finals.values() if sample.seeds)
    units = " or ".join(sorted({wording.plural(scores.unit) for scores in seeds if scores.counts}))
    families: dict[str, Sequence[Answer]] = {
        "Comparisons": answers.comparisons,
        "Over datasets": answers.pooled,
        "Effects": answers.effects,
    }
    for title, family in families.items():
        tests = Counter(a.difference.method(units) for a in family if a.difference and a.difference.test)
        if tests:
            names = [f"{name} ({number:,})" for name, number in tests.items()] if len(tests) > 1 else tests
            size = len(family) if records.looks else tests.total()
            how = f", with Holm's correction for {size:,} tests" if size > 1 else ""
            yield f"{title}: {'; '.join(names)}. Two-sided, at the {ALPHA:.0%} level{how}."
    if answers.comparisons:
        yield from records.independence.notes
    if records.margin and any(families.values()):
        yield (
            f"The margin is {records.margin:g}. A result that is neither better nor worse gets two one-sided "
            f"tests against it, each at {ALPHA / 2:.1%} with Bonferroni's correction."
        )
    if looks := records.looks:
        counts = wording.listing(map(str, looks.counts), len(looks.counts))
        levels = wording.listing((f"{ALPHA * looks.share(n):.1%}" for n in looks.counts), len(looks.counts))
        yield (
            f"Seeds were added only to undecided comparisons. Interim analyses (looks) at {counts} seeds "
            f"spend {levels} of the {ALPHA:.0%} significance level, and the adjusted p-values account for "
            "that. A comparison keeps the estimate from its last look, so it may not equal the difference "
            "of the means over all seeds, and one that stopped early tends to be overestimated."
        )


def _settings(records: Records) -> Iterator[Table]:
    """The commonest value of each setting, and each variant's departures from those."""
    variants = records.manifest.variants
    flat = {variant.name: _values(records, variant) for variant in variants}
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for name, settings in flat.items():
        for path, value in settings.items():
            values[path][name] = value
    usual = {path: Counter(found.values()).most_common(1)[0][0] for path, found in values.items()}
    if len(set(values.get("model", {}).values())) > 1:
        del usual["model"]

    rows, ticks = [], Ticks(records.manifest, records.manifest.datasets)
    for variant in variants:
        own = ", ".join(
            f"{path} = {value}" for path, value in flat[variant.name].items() if value != usual.get(path)
        )
        tuned = "yes" if variant.name in records.tuned else "unknown" if variant.external else "no"
        seeds = _seeds(records, variant) + (" (deterministic)" if variant.deterministic else "")
        parts = "ran elsewhere" if variant.external else ticks.in_words(variant.name)
        name = variant.name if variant.name != records.labels[variant.name] else ""
        rows.append([records.labels[variant.name], name, parts, seeds, tuned, own])
    columns = [("Variant", "l"), ("Name", "l"), ("Components", "p"), ("Seeds", "p"), ("Searched", "l")]
    notes = (
        ["Searched variants use the best hyperparameters from their search in place of these values."]
        if records.tuned
        else []
    )
    yield Table.of("variants", "The variants.", [*columns, ("Own settings", "p")], [rows], notes)

    groups = defaultdict(list)
    for path, shared in usual.items():
        users = [name for name, value in values[path].items() if value == shared]
        who = _who(records, users, values[path])
        groups[path.rpartition(".")[0].partition(".")[0]].append([path, shared, who])
    if groups:
        columns = [("Setting", "l"), ("Value", "p"), ("Variants", "p")]
        yield Table.of("settings", "The shared settings.", columns, list(groups.values()))


def _values(records: Records, variant: VariantRecord) -> dict[str, str]:
    """A searched setting is marked, as the finals may not have had its value."""
    values = {path: wording.setting(value) for path, value in paths.flatten(variant.settings).items()}
    searches = [search for search in records.manifest.searches if search.variant == variant.name]
    return values | {
        path: f"searched (untuned: {values[path]})" if path in values else "searched"
        for search in searches
        for path in search.space
    }


def _who(records: Records, names: list[str], among: Collection[str]) -> str:
    """These variants, of those that use a thing: by their names, or where that is long, by the exceptions."""
    others = [records.labels[name] for name in among if name not in names]
    if len(names) < len(records.variants) and len(names) <= len(others) + MAX_NAMED:
        return wording.listing(records.labels[name] for name in names)
    everyone = "all" if len(among) == len(records.variants) else "all that use it"
    return f"{everyone} except {wording.listing(others)}" if others else everyone


def _seeds(records: Records, variant: VariantRecord) -> str:
    seeds = variant.seeds
    if records.looks:
        samples = [records.finals[dataset.name, variant.name] for dataset in records.manifest.datasets]
        seeds = sorted({*seeds, *(seed for sample in samples for seed in (*sample.numbers, *sample.lost))})
    if len(seeds) > 3 and seeds == list(range(seeds[0], seeds[0] + len(seeds))):
        return f"{seeds[0]} to {seeds[-1]}"
    return ", ".join(map(str, seeds))


def _resources(records: Records) -> Iterator[str]:
    users = defaultdict(list)
    for variant in records.manifest.variants:
        for role, resource in variant.resources.items():
            users[role, resource].append(variant.name)
    for (role, resource), names in users.items():
        yield f"{wording.capital(role)} ({_who(records, names, records.variants)}): {resource.rstrip('.')}."


def _machines(records: Records) -> Iterator[str]:
    results = [run.result for run in records.runs if not records.variants[run.ref.variant].external]
    versions = defaultdict(set)
    for result in results:
        for package, version in result.versions.items():
            versions[package].add(version)
    if results:
        machines = {
            f"{r.hardware} ({r.device}, {wording.count(r.threads, 'thread')} per run)" for r in results
        }
        yield f"Hardware: {'; '.join(sorted(machines))}."
        used = [f"{package} {' and '.join(sorted(found))}" for package, found in versions.items()]
        yield f"Versions: {', '.join(used)}."


def _compute(records: Records) -> str:
    """Variants, factors and trials may share a run. It was trained once, and counts once."""
    votes = {name for name, variant in records.variants.items() if variant.members}
    trained = {
        # A vote's time is its members', which count already.
        run.ref.id: 0 if run.ref.kind == "final" and run.ref.variant in votes else run.result.seconds or 0
        for run in records.runs
        if not records.variants[run.ref.variant].external
    }
    pruned = {key: seconds for key, seconds in records.pruned_seconds.items() if key not in trained}
    text = f"Compute: {wording.duration(sum(trained.values()) + sum(pruned.values()))} of training, in "
    text += wording.count(len(trained), "finished run")
    return f"{text} and {len(pruned):,} pruned." if pruned else f"{text}."
