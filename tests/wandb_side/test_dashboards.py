"""`ablate dashboard`."""

import json
from importlib.util import find_spec

import pytest

from ablate.study.file.loading import load
from ablate.tracking.wandb import dashboards
from tests.needs import need

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:wandb_workspaces")


@pytest.mark.slow
def test_the_workspace_is_saved_once_and_its_filters_fit_the_logged_runs(lab):
    need(find_spec("wandb_workspaces"), "wandb-workspaces")
    lab.train(report=True)
    logged = json.loads(lab.leet("summary", lab.folders()[0]))
    lab.log_in()
    url = lab.call("ablate", "dashboard", "study.yaml", "--online")[0].strip()
    assert url.startswith(f"{lab.server.url}/lab/ablate?nw=")
    assert dashboards.wandb_url(load("study.yaml")) == url
    (view,) = lab.server.views
    (shown,) = json.loads(view["spec"])["section"]["runSets"]
    assert shown["grouping"] == [{"section": "run", "name": "group"}]
    ids, outcome = shown["filters"]["filters"]
    assert ids["value"] == [logged[ids["key"]["section"]][ids["key"]["name"]]]
    assert outcome["value"] == logged[outcome["key"]["section"]][outcome["key"]["name"]]
    lab.train("seeds=2")
    assert dashboards.wandb_url(load("study.yaml", ["seeds=2"])) == url
    _, updated = lab.server.views
    assert updated["name"] == view["name"]
    (shown,) = json.loads(updated["spec"])["section"]["runSets"]
    assert shown["filters"]["filters"][0]["value"] == sorted(run["id"] for run in lab.status("seeds=2"))


def test_if_the_workspace_is_refused_the_project_opens(lab, warnings):
    need(find_spec("wandb_workspaces"), "wandb-workspaces")
    lab.log_in()
    lab.server.refuse = lambda operation: operation == "UpsertView2"
    assert dashboards.wandb_url(load("study.yaml")) == f"{lab.server.url}/lab/ablate"
    assert ["did not save the workspace" in warning for warning in warnings()] == [True]
