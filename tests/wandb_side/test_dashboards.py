"""`ablate dashboard`."""

import json
import signal
import subprocess
from importlib.util import find_spec

import pytest
import requests

from ablate.errors import InputError
from ablate.search.dashboard import optuna_server
from ablate.search.journal import journal_path, open_study
from ablate.study.loading import load
from ablate.tracking.wandb import dashboards
from tests.harness.processes import PATIENCE
from tests.needs import need

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:wandb_workspaces")


def test_optunas_dashboard_follows_a_search_and_cannot_change_it(lab):
    need(find_spec("optuna_dashboard"), "optuna-dashboard")
    search = open_study(lab.store, "a search", "max")
    with lab.start("dashboard", "study.yaml", "--optuna", "--port", 0, stderr=subprocess.DEVNULL) as server:
        try:
            url = server.stdout.readline().strip().removesuffix("/dashboard")
            assert url.startswith("http://127.0.0.1:")
            search.tell(search.ask(), 61.5)
            search.ask()
            journal = journal_path(lab.store).read_bytes()
            with requests.Session() as browser:
                browser.trust_env = False
                trials = browser.get(f"{url}/api/studies/0", timeout=PATIENCE).json()["trials"]
                assert [trial.get("values") for trial in trials] == [[61.5], None]
                assert browser.delete(f"{url}/api/studies/0", timeout=PATIENCE).status_code == 403
                told = browser.post(f"{url}/api/trials/1/tell", json={"state": "Fail"}, timeout=PATIENCE)
                assert told.status_code == 403
            assert journal_path(lab.store).read_bytes() == journal
            with pytest.raises(InputError, match="Choose another"):
                optuna_server(lab.store, int(url.rpartition(":")[2]))
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_with_nothing_to_show_it_says_what_to_run(lab):
    need(find_spec("optuna_dashboard"), "optuna-dashboard")
    with pytest.raises(InputError, match="ablate search"):
        optuna_server(lab.store, 0)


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
