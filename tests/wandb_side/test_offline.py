"""Offline runs, as W&B's own tools read them back."""

import json
import os
from collections import defaultdict

import pytest

from ablate.tracking.wandb.client import logged_folders
from tests.harness.wandb_lab import STUDY, WandbLab

pytestmark = pytest.mark.slow

EXPLORING = """\
  char: {model: char, against: glove, space: {chars.dim: [4]}}
factors: {glove: {lstm.hidden: [8]}}
search: {trials: 1}
"""


def read(lab, folder):
    records = [json.loads(line) for line in lab.leet("inspect", "--json", folder).splitlines()]
    start = next(record["run"] for record in records if record["type"] == "run")
    return start | {"config": start["config"]["update"], "folder": folder}


def scores(lab, run):
    return json.loads(lab.leet("summary", run["folder"]))["summary"]


class TestAStudyWithEveryKindOfRun:
    @pytest.fixture(scope="class")
    @classmethod
    def lab(cls, tmp_path_factory):
        with WandbLab(tmp_path_factory.mktemp("offline")) as lab:
            lab.write(STUDY + EXPLORING)
            lab.log_in()  # A key alone must put nothing online.
            lab.train(report=True)
            lab.finished = lab.train("seeds=2", report=True)
            yield lab

    @pytest.fixture(scope="class")
    @classmethod
    def logged(cls, lab):
        return [read(lab, folder) for folder in lab.folders()]

    def test_each_stored_run_is_one_wandb_run_of_its_kind(self, lab, logged):
        runs = [run for run in logged if run["job_type"] != "summary"]
        assert sorted((run["config"]["run_id"], run["job_type"]) for run in runs) == sorted(
            (run["id"], run["kind"]) for run in lab.status("seeds=2")
        )
        assert {run["job_type"] for run in runs} == {"final", "factor", "trial"}
        listed = json.loads(lab.leet("runs", lab.store.home / "wandb"))["runs"]
        assert [run["state"] for run in listed] == ["finished"] * len(logged)

    def test_settings_curves_and_scores_are_the_stored_ones(self, lab, logged):
        by_id = {run["config"].get("run_id"): run for run in logged}
        for ref in {ref.kind: ref for ref in lab.finished.manifest.uses}.values():
            run, result = by_id[ref.id], lab.store.run(ref.id).result(ref.test)
            summary = scores(lab, run)
            assert run["config"].items() >= {**result.settings, "seed": ref.seed}.items()
            assert summary["dev_f1"] == pytest.approx(result.dev.values["f1"])
            assert summary.get("test_f1") == (result.test and pytest.approx(result.test.values["f1"]))
            assert ("test_f1" in summary) == (ref.kind == "final")
        history = json.loads(lab.leet("history", "--keys", "epoch,dev_f1,train_loss", run["folder"]))
        assert any(epoch.dev for epoch in result.curve)
        assert history["axes"]["dev_f1"] == "epoch"
        assert [(row["epoch"], row["dev_f1"], row["train_loss"]) for row in history["rows"]] == [
            (epoch.epoch, epoch.dev, epoch.loss) for epoch in result.curve
        ]

    def test_a_group_is_the_runs_that_differ_only_in_seed(self, logged):
        groups = defaultdict(list)
        for run in logged:
            if run["job_type"] != "summary":
                groups[run["run_group"]].append(
                    (run["job_type"], run["config"]["variant"], run["config"]["seed"])
                )
        assert sorted(map(sorted, groups.values())) == [
            [("factor", "glove", 0), ("factor", "glove", 1)],
            [("final", "char", 0), ("final", "char", 1)],
            [("final", "glove", 0), ("final", "glove", 1)],
            [("trial", "char", 1000)],
        ]

    def test_the_summary_holds_tables_plots_and_the_reused_runs_too(self, lab, logged):
        _, last = (run for run in logged if run["job_type"] == "summary")
        files, summary, report = last["folder"] / "files", scores(lab, last), lab.finished.report
        tables = {
            name: json.loads((files / summary[name]["path"]).read_text())
            for name in ("table", "comparisons", "runs")
        }
        assert tables["table"]["data"] == report.table.to_numpy().tolist()
        assert [row[1:3] for row in tables["comparisons"]["data"]] == [["char", "glove"]]
        assert {row[0] for row in tables["runs"]["data"]} == {run["id"] for run in lab.status("seeds=2")}
        assert report.figures
        for figure in report.figures:
            assert (files / summary[f"figures/{figure.stem}"]["path"]).stat().st_size > 1000

    def test_a_second_call_logs_nothing(self, lab):
        before = lab.folders()
        lab.train("seeds=2", report=True)
        assert lab.folders() == before

    def test_nothing_reaches_a_server_or_the_home_folder(self, lab, logged):
        assert lab.server.requests == []
        assert [path for path in (lab.folder / "user").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("by_variable", [False, True])
def test_it_can_be_switched_off(lab, by_variable):
    if by_variable:
        os.environ["WANDB_MODE"] = "disabled"
    lab.train("wandb.mode=online" if by_variable else "wandb.mode=disabled", report=True)
    assert [run["state"] for run in lab.status()] == ["done"]
    assert lab.folders() == lab.server.requests == []


def test_a_folder_that_wandb_cannot_use_costs_one_warning(lab, warnings):
    lab.store.home.mkdir()
    (lab.store.home / "wandb").write_text("in the way")
    lab.train("seeds=2", report=True)
    assert [run["state"] for run in lab.status("seeds=2")] == ["done", "done"]
    assert len([warning for warning in warnings() if "W&B failed" in warning]) == 1


def test_a_script_has_its_curves_by_step_and_the_summary_has_the_pooled_verdicts(lab):
    lab.write(
        'for i in 1 2; do echo "{\\"step\\": ${i}0, \\"val/acc\\": $i.$1$2, \\"test/acc\\": 7.$1$2}"; done',
        "run.sh",
    )
    metric = {"name": "acc", "direction": "max", "dev": "val/acc", "test": "test/acc"}
    base = {"command": "sh run.sh {options.x} {seed} {options.data}", "metric": metric, "options": {"x": 1}}
    variants = {"a": {}, "b": {"options.x": 2, "against": "a"}}
    datasets = [{"name": name, "options": {"data": name}} for name in ("one", "two")]
    lab.write(json.dumps({"seeds": 2, "datasets": datasets, "base": base, "variants": variants}))
    pooled = lab.train(report=True).report.pooled
    first = lab.folders()[0]
    history = json.loads(lab.leet("history", "--keys", "step,val/acc,test*", first))
    assert history["axes"]["val/acc"] == "step" and "test" not in str(history["rows"])
    assert [(row["step"], int(row["val/acc"])) for row in history["rows"]] == [(10, 1), (20, 2)]
    (table,) = (lab.home / "wandb").glob("*run-*/files/media/table/pooled*")
    logged = json.loads(table.read_text())
    assert (
        [row[logged["columns"].index("verdict")] for row in logged["data"]] == list(pooled["verdict"]) != []
    )


def test_a_run_s_folders_are_found_by_the_start_of_its_id_oldest_first(lab):
    assert logged_folders(lab.store, "") == []
    names = ["run-20260101_000000-ab12", "offline-run-20260102_000000-ab34"]
    for name in *names, "offline-run-20260103_000000-cab1", "latest-run", "debug-ab.log":
        (lab.home / "wandb" / name).mkdir(parents=True)
    assert [folder.name for folder in logged_folders(lab.store, "ab")] == names
    assert len(logged_folders(lab.store, "")) == 3
