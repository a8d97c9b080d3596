"""Bad input exits with 2 before any training, and names the file, the place and the fix."""

import pytest

from tests.harness.studies import TINY

GAT = TINY + "variants:\n  gat: {}\n"
"""Ten lines."""

FAULTS = {
    "top-level key": (GAT + "seed: 3", "line 11: seed: unknown key. Did you mean 'seeds'?"),
    "setting": (
        GAT.replace("hidden", "hiden"),
        "line 6: base.lstm.hiden: unknown key. Did you mean 'hidden'?",
    ),
    "variant's setting": (
        GAT + "  b:\n    model: gat\n    graph:\n      head: 2",
        "line 14: variants.b.graph.head: unknown key. Did you mean 'heads'?",
    ),
    "dotted setting": (GAT + "  gcn:\n    graph.layrs: 2", "line 12: variants.gcn.graph.layrs: unknown key."),
    "setting without its part": (GAT + "  gcn: {lr: 0.1}", "gcn.lr: unknown key. Did you mean", "'train.lr'"),
    "setting outside base": (
        GAT + "train: {lr: 0.1}",
        "line 11: train: unknown key. Put settings under `base:`.",
    ),
    "no space after a colon": (GAT.replace("hidden: 8", "hidden:8"), "with a space after the colon"),
    "word for a number": (
        GAT.replace("hidden: 8", "hidden: many"),
        "line 6: base.lstm.hidden: found 'many', but expected a whole number.",
    ),
    "quoted number": (GAT.replace("1e-3", "'0.001'"), "Remove the quotes."),
    "yes for true": (GAT + "  gcn: {graph.skip: yes}", "found 'yes', but expected true or false."),
    "no value": (GAT.replace("{hidden: 8}", ""), "line 6: base.lstm: found no value, but expected keys"),
    "out of range": (GAT + "  gcn: {lstm.dropout: 50}", "found 50, but expected less than 1."),
    "unknown choice": (GAT + "  gcn: {train.optimizer: sgd}", "found 'sgd', but expected 'nadam', 'adam'"),
    "unknown model": (GAT + "  b: {model: gatt}", "line 11: variants.b.model: there is no model 'gatt'. Did"),
    "no model": (GAT + "  mine: {}", "line 11: variants.mine: it names no model. Add `model:`"),
    "unknown rival": (GAT + "  gcn: {against: gta}", "variants.gcn.against: no other variant is 'gta'. Did"),
    "no variants": (TINY, "variants: the study has none. Add one"),
    "no datasets": (GAT.replace("datasets: [sample]", ""), "datasets: the study has none. Add one"),
    "unknown corpus": (GAT.replace("sample", "ncbi"), "line 1: datasets.0: 'ncbi' is not in the catalogue."),
    "missing corpus": (GAT.replace("sample", "{name: a, all: gone.tsv}"), "line 1: datasets.0.all: "),
    "missing vectors": (GAT.replace("random", "gone.txt"), "line 5: base.words.vectors: "),
    "missing parser": (
        GAT + "  gcn: {graph.source: parse, parser: en_no_such_sm}",
        "line 11: variants.gcn.parser: ",
        "spacy download en_no_such_sm",
    ),
    "no seeds": (GAT.replace("seeds: 2", "seeds: 0"), "line 2: seeds: found 0, but expected a count"),
    "a seed twice": (GAT.replace("seeds: 2", "seeds: [1, 1]"), "line 2: seeds: 1 is listed twice."),
    "a key twice": (GAT + "seeds: 3", "line 11: not valid YAML", "duplicate key"),
    "tab": (GAT + "\tgcn: {}", "line 11: not valid YAML: a tab"),
    "not a study": ("- one\n- two", "expected a study"),
    "empty": ("", "expected a study"),
    "sweep file": ("method: grid\nparameters: {}", "a W&B sweep file, not a study. Use `ablate sweep run"),
    "name that is a path": (GAT + "name: ../up", "line 11: name: '../up' cannot name a folder."),
    "factor of no variant": (
        GAT + "factors: {gatt: {words.dim: [4]}}",
        "factors.gatt: ",
        "Did you mean 'gat'?",
    ),
    "factor's value": (
        GAT + "factors:\n  gat:\n    words.dim: [4, 0]",
        "line 13: factors.gat.words.dim: found 0",
    ),
    "unused factor": (GAT + "  gcn: {}\nfactors: {gcn: {graph.heads: [1, 2]}}", "'gcn' does not use this"),
    "space's key": (
        GAT + "search: {space: {train.rate: [1]}}",
        "line 11: search.space.train.rate: unknown key.",
    ),
    "space's one value": (
        GAT + "search: {space: {train.lr: 0.1}}",
        "found 0.1, but expected a list, as in [a, b], or the keys low and high.",
    ),
    "W&B's words for a range": (
        GAT + "search: {space: {train.lr: {min: 1, max: 2}}}",
        "the keys low and high",
    ),
    "range upside down": (
        GAT + "search: {space: {train.lr: {low: 2, high: 1}}}",
        "low (2) must be below high",
    ),
    "range's key, nested": (
        GAT + "search:\n  space:\n    train:\n      lr: {low: 1, high: 2, logs: true}",
        "line 14: search.space.train.lr.logs: unknown key. Did you mean 'log'?",
    ),
    "range without an end": (
        GAT + "search: {space: {train.lr: {low: 1}}}",
        "train.lr.high: this key is required",
    ),
    "range past a limit": (GAT + "search: {space: {lstm.dropout: {low: 0.1, high: 1.5}}}", "found 1.5"),
    "step off the integers": (
        GAT + "search: {space: {words.dim: {low: 4, high: 9, step: 2.5}}}",
        "found 6.5, but expected a whole number",
    ),
    "equal choices": (GAT + "search: {space: {lstm.dropout: [0, 0.0]}}", "two of these choices are equal"),
    "grid of a continuum": (
        GAT + "search: {sampler: grid, space: {train.lr: {low: 0.1, high: 0.2}}}",
        "a grid needs choices, integers or a `step`",
    ),
    "nothing to search": (GAT + "search: {trials: 3}", "no variant has anything to search"),
    "space without a search": (GAT + "  gcn: {space: {train.lr: [0.1]}}", "the study has no `search:`"),
    "unused own space": (
        GAT + "  gcn: {space: {graph.heads: [1, 2]}}\nsearch: {space: {train.lr: [0.1]}}",
        "line 11: variants.gcn.space.graph.heads: 'gcn' does not use this setting.",
    ),
    "missing file among choices": (
        GAT + "search: {space: {words.vectors: [random, gone.txt]}}",
        "line 11: search.space.words.vectors: ",
        "gone.txt",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_file(toy, fault):
    text, *words = FAULTS[fault]
    toy.write(text)
    error = toy.run(code=2).err.rpartition("Error: ")[2]
    assert error.startswith("study.yaml")
    assert all(part in error for part in words), error
    assert not toy.calls()


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("seeds", "expected PATH=VALUE"),
        ("seed=3", "Did you mean 'seeds'?"),
        ("epochs=3", "Did you mean 'train.max_epochs'?"),
        ("words.dims=3", "Did you mean 'dim'?"),
        ("train.lr=fast", "base.train.lr: found 'fast', but expected a number"),
        ("seeds=[1,", "not valid YAML"),
        ("datasets.1.limit=5", "'1' is not an item of a list of 1."),
        ("datasets.limit=5", "as in datasets.0.limit=100"),
        ("datasets.0.limit=0", "datasets.0.limit: found 0"),
    ],
)
def test_a_fault_in_an_override(toy, override, words):
    toy.write(GAT)
    error = toy.run(override, code=2).err
    assert f"--set {override}" in error
    assert words in error


@pytest.mark.parametrize("command", ["run", "search", "status", "report"])
def test_a_missing_study(toy, command):
    assert "gone.yaml: there is no such file" in toy.ablate(command, "gone.yaml", code=2).err


def test_commands_that_need_more_than_the_study_has(toy):
    toy.write(GAT)
    assert "it has no `search:`" in toy.ablate("search", "study.yaml", code=2).err
    assert "has no runs of 'study'" in toy.ablate("report", "study.yaml", code=2).err


def test_a_study_too_large_to_run_is_refused(toy):
    toy.write(GAT + "search: {trials: 200000, space: {train.lr: {low: 0.1, high: 0.2}}}")
    assert "the limit is 100,000" in toy.dry_run(code=2).err
