"""What a study file and `--set` mean."""

import pytest

from ablate.api.designs import design_of
from ablate.study.file.loading import load
from tests.harness.studies import TINY

STUDY = TINY + "variants:\n  char: {}\n  gat: {graph.heads: 2, against: char}\n"


def design(lab, text, *sets):
    lab.write(text)
    return design_of(load("study.yaml", sets))


def test_the_defaults(lab):
    found = design(lab, "datasets: sample\nvariants: {gat: }")
    assert (found.spec.name, found.spec.seeds, found.spec.evaluate) == ("study", [0, 1, 2, 3, 4], "test")
    settings = found.untuned["gat"].settings
    assert (settings["train"]["lr"], settings["lstm"]["hidden"], settings["graph"]["heads"]) == (5e-4, 200, 6)


def test_a_variant_lies_over_base_key_by_key(lab):
    graph = design(lab, STUDY).untuned["gat"].settings["graph"]
    assert (graph["heads"], graph["units"], graph["layers"]) == (2, 4, 2)


@pytest.mark.parametrize(
    "text",
    [
        STUDY.replace("\n", "\r\n"),
        "\ufeff" + STUDY,
        STUDY.encode("utf-16"),
        "---\n# A comment, with a β\n" + STUDY + "notes: other words\nsearch:\n",
        STUDY.replace("1e-3", "0.001").replace("seeds: 2", "seeds: [0, 1]"),
        STUDY.replace("lstm: {hidden: 8}", "lstm.hidden: 8").replace("graph.heads: 2", "graph: {heads: 2}"),
        STUDY.replace("chain", "Chain").replace("char: {}", "char: {model: Char, label: Characters}"),
        STUDY.replace("against: char", "against: [char], train.optimizer: NAdam"),
    ],
    ids=["CRLF", "BOM", "UTF-16", "comments", "numbers", "dots", "case", "a default stated"],
)
def test_other_spellings_are_the_same_study(lab, text):
    assert design(lab, text).key == design(lab, STUDY).key


@pytest.mark.parametrize(
    ("override", "old", "new"),
    [
        ("seeds=3", "seeds: 2", "seeds: 3"),
        ("seeds=[4, 7]", "seeds: 2", "seeds: [4, 7]"),
        ("seeds=", "seeds: 2", ""),
        ("evaluate=dev", "seeds: 2", "seeds: 2\nevaluate: dev"),
        ("train.lr=2e-3", "1e-3", "0.002"),
        ("base.train.lr=2e-3", "1e-3", "0.002"),
        ("chars.dim=5", "  lstm:", "  chars: {dim: 5}\n  lstm:"),
        ("variants.gat.graph.heads=4", "heads: 2", "heads: 4"),
        ("variants.gat.graph={units: 3}", "heads: 2", "units: 3"),
        ("variants.gcn.against=char", "variants:", "variants:\n  gcn: {against: char}"),
        ("datasets.0.limit=50", "[sample]", "[{name: sample, limit: 50}]"),
    ],
)
def test_an_override_equals_an_edit(lab, override, old, new):
    def meaning(found):
        return found.untuned, found.spec.model_dump(exclude={"base", "variants"})

    edited = meaning(design(lab, STUDY.replace(old, new)))
    assert meaning(design(lab, STUDY, override)) == edited != meaning(design(lab, STUDY))


def test_a_setting_is_set_in_base_so_that_a_variant_keeps_its_own(lab):
    assert design(lab, STUDY, "graph.heads=8").untuned["gat"].settings["graph"]["heads"] == 2


def test_the_last_override_wins_and_names_stay_text(lab):
    found = design(lab, STUDY, "seeds=3", "name=007", "notes=a: b # c", "seeds=1")
    assert (found.spec.seeds, found.spec.name, found.spec.notes) == ([0], "007", "a: b # c")


def test_an_override_reaches_into_a_dotted_key(lab):
    text = STUDY + "search: {space: {train.lr: {low: 0.1, high: 0.2}}}"
    span = design(lab, text, "search.space.train.lr.high=0.5").spaces["gat"]["train.lr"]
    assert (span.low, span.high) == (0.1, 0.5)
    assert design(lab, text, "search=").spaces == {}


def test_files_are_relative_to_the_study_and_a_typed_one_to_the_working_folder(lab):
    lab.write("".join(f"{word}{' 0.5' * 8}\n" for word in ("the", "of")), "vectors.txt")
    lab.write(STUDY.replace("random", "../vectors.txt"), "sweeps/a.yaml")
    stated, typed = (load("sweeps/a.yaml", sets).spec.base for sets in ([], ["words.vectors=vectors.txt"]))
    assert stated == typed
    assert "4 runs" in lab.ablate("run", "sweeps/a.yaml", "--dry-run").out


def test_a_typed_folder_is_a_path_and_a_bare_word_is_not(lab):
    for name in "dev", "chain", "theirs/a.tsv":
        lab.write("", name)
    lab.write(STUDY, "sweeps/a.yaml")
    spec = load(
        "sweeps/a.yaml", ["evaluate=dev", "graph.source=chain", "variants.b.predictions=theirs/"]
    ).spec
    assert (spec.evaluate, spec.base["graph"]["source"]) == ("dev", "chain")
    assert spec.variants["b"].settings == {"predictions": "../theirs"}


def test_the_command_that_reproduces_a_study_shows_no_outside_path(lab):
    lab.write(STUDY, "sweeps/a.yaml")
    study = load(lab.folder / "sweeps/a.yaml", ["words.vectors=/home/me/v.txt", "wandb.entity=me"])
    assert study.command == "ablate run sweeps/a.yaml --set words.vectors=v.txt"


def test_a_dictionary_is_a_study_too(lab):
    study = load({"datasets": ["sample"], "variants": {"gat": {}}}, ["seeds=1"])
    assert (study.spec.name, study.spec.seeds, study.folder) == ("study", [0], lab.folder)
