"""The final runs on their dataset's further test sets."""

from collections import defaultdict

from ablate.report import wording
from ablate.report.document import Block, Bullets, Section, Table
from ablate.report.records import Records
from ablate.report.sections.ablation import caveats, row_label
from ablate.report.wording import Scale
from ablate.store.manifest import Dataset
from ablate.store.results import Scores

_MEASURES = {"precision": "P", "recall": "R", "f1": "F1"}


def transfer(records: Records, scale: Scale) -> Section:
    datasets = [
        dataset for dataset in records.manifest.datasets if dataset.also_test and records.scored(dataset)
    ]
    if records.split != "test" or not datasets:
        return Section("Transfer", [])
    blocks: list[Block] = [_table(records, dataset, scale) for dataset in datasets]
    facts = dict.fromkeys(_facts(further) for dataset in datasets for further in dataset.also_test)
    return Section("Transfer", [*blocks, Bullets(list(facts))])


def _table(records: Records, dataset: Dataset, scale: Scale) -> Table:
    scored = records.scored(dataset)
    own = {name: sample.seeds for name, sample in scored.items()}
    tests = {f"{dataset.name} (own test split)": own} | {
        further.name: {name: _seeds(records, dataset, name, further.name) for name in scored}
        for further in dataset.also_test
    }
    groups = [
        [
            [
                "" if index else test,
                row_label(records, records.variants[name]),
                str(len(seeds)),
                *(scale.spread([scores.values[measure] for scores in seeds]) for measure in _MEASURES),
            ]
            for index, (name, seeds) in enumerate(by_variant.items())
        ]
        for test, by_variant in tests.items()
    ]
    notes = [
        "Mean ± SD over seeds. The same runs are scored on every test set; no difference here is tested."
    ]
    if any(records.variants[name].external for name in scored):
        notes.append("† Ran elsewhere, so there is no model to score on further sets.")
    if records.tuned & scored.keys():
        notes.append(f"Searches chose their settings on the dev split of {dataset.name}.")
    if any(
        len(seeds) < len(own[name]) and not records.variants[name].external
        for by_variant in tests.values()
        for name, seeds in by_variant.items()
    ):
        notes.append("Some runs are not scored on every set yet. Run the study again.")
    notes += [f"{dataset.name}: {note}" for note in caveats(records, [dataset])]
    notes += [
        f"{each.name}: {note}" for each in dataset.also_test for note in (*each.caveats, *each.warnings)
    ]
    columns = [
        ("Tested on", "l"),
        ("Variant", "l"),
        ("Seeds", "r"),
        *((head, "r") for head in _MEASURES.values()),
    ]
    caption = f"Models trained on {dataset.name}, scored on other test sets."
    return Table.of(f"transfer {dataset.name}", caption, columns, groups, notes, dataset=dataset.name)


def _seeds(records: Records, dataset: Dataset, variant: str, test: str) -> list[Scores]:
    """Those whose every fold is scored. Each fold's model meets the whole set, and their counts add up."""
    by_seed = defaultdict(list)
    for run in records.finals[dataset.name, variant].runs:
        if scores := run.also_test.get(test):
            by_seed[run.ref.seed].append(scores)
    return [
        records.reporter.pool(folds, records.metric) if len(folds) > 1 else folds[0]
        for folds in by_seed.values()
        if len(folds) == len(dataset.folds)
    ]


def _facts(further: Dataset) -> str:
    size = further.sizes[0]["test"]
    counts = (
        f"{wording.count(size['sentences'], 'sentence')} and {wording.count(size['mentions'], 'mention')}"
    )
    first = f"{further.name}: {counts} are scored (digest {further.folds[0]['test']})."
    return " ".join(filter(None, [first, further.credit, *further.notes]))
