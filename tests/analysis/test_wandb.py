"""A project's runs, by W&B's real client from a stand-in for its server."""

import json
import os

import pytest
from scipy.stats import ttest_ind

from tests.harness.wandb_lab import WandbLab

SCORES = {"base": [0.81, 0.8, 0.82, 0.805], "None": [0.86, 0.85, 0.87]}


def node(number, model, score, state="finished"):
    config = {
        "model": {"value": model},
        "train": {"value": {"seed": number, "lr": 0.1}},
        "_wandb": {"value": {}},
    }
    summary = {"val/acc": score, "_runtime": number % 2, "grads": {"_type": "histogram", "bins": [0, 1]}}
    names = {"id": f"s{number}", "name": f"r{number}", "displayName": f"run-{number}", "projectId": 1}
    content = {"state": state, "config": json.dumps(config), "summaryMetrics": json.dumps(summary)}
    return dict.fromkeys(["sweepName", "group", "jobType", "tags"]) | names | content


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr("ablate.report.plots.draw", lambda plot, data: {"png": b"png", "pdf": b"pdf"})
    runs = [("base", score) for score in SCORES["base"]] + [(None, score) for score in SCORES["None"]]
    runs += [(None, 0.3, "crashed"), (None, "NaN"), ("base", 0.2, "running")]
    edges = [{"node": node(number, *run), "cursor": str(number + 1)} for number, run in enumerate(runs)]

    def graphql(operation, given):
        if operation != "Runs":
            return others(operation, given)
        if (given["entity"], given["project"]) != ("lab", "digits"):
            return {"project": None}
        start = int(given.get("cursor") or 0)
        page = {"edges": edges[start : start + 4], "pageInfo": {"hasNextPage": start + 4 < len(edges)}}
        return {"project": {"runCount": len(edges), "runs": page}}

    with WandbLab(tmp_path) as opened:
        others, opened.server.graphql = opened.server.graphql, graphql
        yield opened


def test_a_project(lab):
    flags = "--by", "model", "--metric", "val/acc", "--json"
    assert "wandb login" in lab.ablate("analyze", "wandb:lab/digits", *flags, code=2).err
    assert not lab.server.requests
    lab.log_in()
    before = dict(os.environ)
    printed = lab.ablate("analyze", "wandb:lab/digits", *flags)
    [row] = json.loads(printed.out)["comparisons"]
    assert row["p"] == pytest.approx(ttest_ind(*SCORES.values(), equal_var=False).pvalue)
    assert [row[key] for key in ("variant", "seeds", "against_seeds", "failed")] == ["None", 3, 4, 2]
    assert "crashed" in printed.err and "differ in more" not in printed.err
    assert [name for name in lab.server.requests if "Run" in name] == ["Runs"] * 3
    assert lab.report("runs.csv", "digits")[0]["id"] == "r0"
    assert dict(os.environ) == before and not lab.home.exists()
    assert "Could not find project" in lab.ablate("analyze", "wandb:lab/nothing", *flags, code=2).err
    assert "ENTITY/PROJECT" in lab.ablate("analyze", "wandb:digits", *flags, code=2).err
