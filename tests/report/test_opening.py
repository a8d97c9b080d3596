"""What a report opens with: a paper's table, the forest plot and the short lines."""

import re

import numpy as np
import pytest

from ablate.api.reporting import rebuild
from ablate.cli.studies import _print_report
from ablate.errors import InputError
from ablate.report import plots
from ablate.report.plots import differences
from ablate.report.wording import Scale
from ablate.store.results import Metric, Scores
from ablate.study.file.loading import load
from tests.harness.studies import TINY
from tests.report.synthetic import Made, ladder
from tests.report.test_formats import compile_tex

LOSS = Metric(name="loss", direction="min", formula="none")
NOISE = np.array([-1, 0, 1, 0.5, -0.5])


@pytest.fixture(autouse=True)
def drawn(monkeypatch):
    """The data of each forest plot, in the report's order."""
    asked = []

    def draw(plot, data):
        asked.extend([data] if plot == "differences" else [])
        return {"png": b"png", "pdf": b"pdf"}

    monkeypatch.setattr(plots, "draw", draw)
    return asked


def apart(made):
    for dataset in made.manifest.datasets:
        dataset.folds = [{"test": dataset.name}]
    return made


def losses(folder, means, spread=0.1, datasets=("a",), **fields):
    """`means` has a list per variant, with a mean or None per dataset. All are against the first."""
    made = apart(Made(folder, datasets=datasets, metric=LOSS, **fields))
    for name, own in means.items():
        made.variant(name, against=[first for first in list(means)[:1] if first != name], seeds=5)
        for dataset, mean in zip(datasets, own, strict=True):
            for seed, noise in enumerate(NOISE):
                scores = None if mean is None else Scores(values={"loss": mean + spread * noise})
                made.run(name, seed, scores, dataset=dataset)
    return made


def page(report, name="README.md"):
    return (report.folder / name).read_text("utf-8")


def first_table(report):
    lines = re.search(r"(?m)(^\|.*\n)+", page(report))[0].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if ":-" not in line]


def test_the_page_opens_with_the_table_then_the_plot_then_the_lines(tmp_path):
    report = losses(tmp_path, {"+ a": [3, 5], "+ a + b": [2, 5]}, datasets=["x", "y"]).report()
    assert first_table(report) == [
        ["Variant", "x", "y", "Average"],
        ["+ a", "3.000 ± 0.079", "**5.000 ± 0.079**", "4.000"],
        ["+ a + b", "**2.000 ± 0.079** ▲", "**5.000 ± 0.079** ○", "**3.500** ▲"],
    ]
    assert report.findings[0].startswith("“+ a + b” vs “+ a” over 2 datasets: better, −0.500 loss")
    assert "Wins on 1 of 2; the difference varies between datasets" in report.findings[0]
    html = page(report, "index.html")
    line = '<li><span class="name">+ a + b</span> vs <span class="name">+ a</span> over'
    assert html.index("<table") < html.index("<img") < html.index(line) < html.index('id="results"')
    assert not any(
        "\N{FIRST STRONG ISOLATE}" in page(report, p.name) for p in report.folder.glob("*.[hmt]*[dlx]")
    )


def test_an_average_never_hides_a_missing_dataset_or_a_failed_run(tmp_path):
    means = {"base": [3, 5, 4], "gap": [1, None, 1], "lucky": [2, 4, 3]}
    made = losses(tmp_path, means, datasets=["x", "y", "z"])
    made.store.run(made.run("lucky", 5, dataset="y").id).fail("No memory.")
    report = made.report()
    assert [row[-1] for row in first_table(report)[1:]] == ["4.0000", "– \\*", "**3.0000** ▲§"]
    assert "has no average" in page(report, "overview.tex") and "seeds that finished" in page(
        report, "overview.tex"
    )
    assert (
        "over 2 datasets: better so far" in report.findings[1]
        and "Left out, since they could not be tested: y." in report.findings[1]
    )


def test_a_stated_table_has_its_own_file_rows_and_columns(tmp_path):
    made = apart(ladder(tmp_path, datasets=["x", "y", "z"]))
    part = {"columns": ["recall", "f1"], "variants": ["gat", "glove"], "datasets": ["z", "x"]}
    tables = {"Main_1": part, "bare": {"average": False, "notes": "none", "caption": "50% & more"}}
    report = made.report(
        tables=tables | {"wide": {"columns": ["precision", "recall", "f1"], "notes": "full"}}
    )
    header, gat, glove = first_table(report)
    assert header == ["Variant", "Against", "z R", "z F1", "x R", "x F1", "Average R", "Average F1"]
    runs = report.runs.query("variant == 'glove' and dataset != 'y'")
    assert glove[-2:] == [f"{runs.test_recall.mean():.2f}", f"{runs.test_f1.mean():.2f}"]
    # The pooled verdict is of three datasets, and says nothing of these two.
    assert gat[1] == "char; glove" and gat[3].endswith("○▲") and gat[-1].endswith("**")
    bare = page(report, "bare.tex")
    assert "Average" not in bare and "parbox" not in bare
    names = "Main_1", "bare", "wide", "overview", "pooled", "ablation-x", "differences-x"
    log, text = compile_tex(
        [report.folder / f"{n}.tex" for n in names], r"\usepackage{booktabs,graphicx}", tmp_path
    )
    assert (
        "50% & more" in text
        and "This average is not tested" in " ".join(text.split())
        and "Overfull" not in log
    )
    assert r"\cmidrule(lr){11-13}" in page(report, "wide.tex") and "t-test" in page(report, "wide.tex")
    for override, message in (
        ("tables.t.columns=recal", "Did you mean 'recall'"),
        ("tables.t.datasets=w", "no dataset"),
    ):
        with pytest.raises(InputError, match=message):
            rebuild(report.folder, [override])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"../up": {}}, "cannot name a file"),
        ({"NUL": {}}, "cannot name a file"),
        ({"Data": {}}, "another table"),
        ({"main": {}, "MAIN": {}}, "another table"),
        ({"main": {"variants": ["chars"]}}, "Did you mean 'char'"),
        ({"main": {"colums": ["f1"]}}, "Did you mean 'columns'"),
        ({"main": {"notes": "long"}}, "'short', 'full' or 'none'"),
    ],
)
def test_a_bad_table_is_refused_when_the_study_loads(tables, message):
    with pytest.raises(InputError, match=message):
        load({"variants": {"char": {}}, "tables": tables})


def test_a_tables_columns_and_datasets_are_checked_before_anything_trains(toy):
    toy.write(TINY + "variants: {a: {model: glove}}\n")
    for override, message in ("columns=recal", "Did you mean 'recall'"), ("datasets=w", "no dataset 'w'"):
        done = toy.dry_run(f"tables.main.{override}", code=2)
        assert message in done.err


def test_scores_that_lie_close_together_keep_their_difference():
    assert Scale.of(LOSS, [1112.1, 1112.21]).signed(0.1) == "+0.10"
    assert Scale.of(LOSS, [0.99991, 0.99995]).signed(0.00004) == "+0.000040"


def test_every_verdict_can_be_read_off_its_plotted_interval(tmp_path, drawn):
    means = {"base": 5, "up": 4, "down": 6, "same": 5, "near": 4.87, "over": 5.13}
    report = losses(tmp_path, {name: [mean] for name, mean in means.items()}).report(margin=0.25)
    data = drawn[0]
    rows = {row["label"]: row for row in data["rows"] if "label" in row}
    words = ["better", "worse", "equivalent", "non-inferior", "no-gain"]
    assert [row["verdict"] for row in rows.values()] == words and "no-loss" in set(report.comparisons.verdict)
    sides = {name: tuple(np.digitize(row["corrected"], [-0.25, 0, 0.25])) for name, row in rows.items()}
    assert sides == {"up": (0, 0), "down": (3, 3), "same": (1, 2), "near": (0, 2), "over": (1, 3)}
    assert "no-loss" not in page(report) and all(line.count("loss") <= 1 for line in report.findings)
    figure = differences.plot(**data)
    keys = [text.get_text() for text in figure.legends[0].get_texts()]
    assert keys == ["95% interval", "corrected interval", "margin, ±0.25"]
    lines = [list(line.get_xdata()) for line in figure.axes[0].lines]
    assert all(row["plain"] in lines and row["corrected"] in lines for row in rows.values())


def test_an_inconclusive_pair_far_from_zero_explains_itself(tmp_path, drawn):
    report = losses(tmp_path, {"base": [5], "near": [4.87], "a": [5], "b": [5]}).report()
    row = drawn[0]["rows"][1]
    assert row["verdict"] == "inconclusive" and row["plain"][1] < 0 < row["corrected"][1]
    assert "after correction, which includes 0" in report.findings[0]


def test_a_forest_has_each_dataset_their_mean_and_a_new_one(tmp_path, drawn):
    report = losses(tmp_path, {"base": [5] * 5, "new": [4, 4.2, 4.4, 4.6, 5.3]}, datasets="abcde").report()
    _, *rows, note = drawn[0]["rows"]
    assert [row["label"] for row in rows] == [*"abcde", "Mean of 5", "A new dataset"]
    assert rows[5]["plain"] == [report.pooled.low[0], report.pooled.high[0]]
    assert rows[6]["new"][0] < rows[5]["plain"][0] < rows[5]["plain"][1] < 0 < rows[6]["new"][1]
    assert note["note"].startswith("Wins on 4 of 5; the difference varies between datasets")


def test_effects_have_a_table_a_plot_and_lines(tmp_path, drawn):
    cells = {name: {"crf": "c" in name, "gated": "g" in name} for name in ("none", "c", "g", "cg")}
    made = Made(tmp_path, cells=cells)
    for name in cells:
        made.variant(name, 0.6 + 0.2 * ("c" in name), seeds=5)
    report = made.report()
    rows = drawn[0]["rows"]
    assert [row.get("head") or row["label"] for row in rows] == [
        "Main effects",
        "crf",
        "gated",
        "Interactions",
        "crf:gated",
    ]
    assert [row["delta"] for row in rows if "delta" in row] == list(report.effects.delta)
    assert (
        report.findings[0].startswith("Effect of “crf”: better")
        and "Interaction “crf:gated”" in report.findings[2]
    )
    assert f"+{report.effects.delta[0]:.2f}" in page(report, "effects-corpus.tex")


def test_a_large_report_has_an_overview_and_a_page_per_dataset(tmp_path, drawn, capsys):
    datasets = ["<b>", "b", "c", "d", "é/.."]
    report = losses(tmp_path, {f"v{n}": [9 - n / 4] * 5 for n in range(27)}, datasets=datasets).report()
    html = page(report, "index.html")
    assert html.partition("<details>")[0].count("<table") == 1 and "<b>" not in html
    assert len(report.figures) == 4 and drawn[0]["rows"][1]["label"] == "v26"
    for name, link in ("index.html", r'href="(?!#|data:)(.*?)"'), ("README.md", r"\]\((.*?)\)"):
        pages = [target for target in re.findall(link, page(report, name)) if target.startswith("dataset-")]
        assert len(set(pages)) == 5 and all("v26" in page(report, own) for own in pages)
        targets = {target for own in [name, *pages] for target in re.findall(link, page(report, own))}
        assert "ablation-c.tex" in targets and all((report.folder / target).is_file() for target in targets)
    assert len(report.table) == 135 and report.brief[0].Variant[0] == "v26"
    _print_report(report)
    assert len(capsys.readouterr().out.splitlines()) <= 24


def test_a_main_effect_names_the_components_that_it_depends_on(tmp_path):
    cells = {name: {"a": "a" in name, "b": "b" in name} for name in ("0", "a", "b", "ab")}
    for joint, said in (-2, True), (0, False):
        means = {"0": [10], "a": [8], "b": [11], "ab": [9 + joint]}
        a, b, *rest = losses(tmp_path / str(joint), means, cells=cells).report().findings
        assert a.startswith(f"Effect of “a”: better, −{2 - joint / 2:.3f} loss")
        assert [a.endswith("the effect depends on “b”."), b.endswith("the effect depends on “a”.")] == [
            said,
            said,
        ]
        assert not any("depends" in line for line in rest)


def test_a_pair_with_the_same_runs_is_not_said_to_be_open(tmp_path):
    made = Made(tmp_path, metric=LOSS).variant("a").variant("b", against=["a"])
    for seed in range(3):
        made.run("b", seed, id=made.run("a", seed, Scores(values={"loss": seed})).id)
    assert made.report().findings == ["“b” vs “a”: no difference, since their settings give the same runs."]


def test_a_further_loss_is_best_when_lowest_unless_the_study_says_otherwise(tmp_path):
    made = Made(tmp_path, metric=Metric(name="acc", direction="max", formula="none"))
    for name, value in ("a", 1), ("b", 2):
        values = dict.fromkeys(["acc", "aux_loss", "error_free", "recall"], value)
        made.variant(name, seeds=1).run(name, 0, Scores(values=values))
    report = made.report(metrics=["aux_loss", {"name": "error_free", "direction": "max"}, "recall"])
    assert first_table(report)[1] == ["a", "1.000", "**1.000**", "1.000", "1.000"]
    assert first_table(rebuild(report.folder, ["margin=1"]))[1] == [
        "a",
        "1.000",
        "**1.000**",
        "1.000",
        "1.000",
    ]
