"""What `ablate dashboard STUDY --optuna` serves."""

import threading
from datetime import datetime
from importlib.util import find_spec

import pytest
import requests

from ablate.api.designs import design_of
from ablate.errors import InputError
from ablate.search.dashboard import optuna_server
from ablate.search.journal import journal_path
from ablate.study.file.loading import load
from tests.harness.processes import PATIENCE
from tests.needs import need
from tests.search.test_search import STUDY, search

SWEEP = "program: study.yaml\nmethod: grid\nparameters: {train.lr: {values: [0.1]}}\n"


def test_it_follows_one_study_and_cannot_change_it(toy):
    need(find_spec("optuna_dashboard"), "optuna-dashboard")
    toy.write(STUDY)
    search(toy, "search.trials=1")
    toy.write(STUDY.replace("gat: {}", "gcn: {}"), "other.yaml")
    with pytest.raises(InputError, match="ablate search"):
        optuna_server(design_of(load("other.yaml")), 0)
    toy.ablate("search", "other.yaml", "--workers", 0, sets=["search.trials=1"])
    design = design_of(load("study.yaml"))
    with optuna_server(design, 0) as server, requests.Session() as browser:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, browser.trust_env = f"http://127.0.0.1:{server.server_port}/api", False
        try:
            search(toy, "search.trials=2")
            toy.ablate("sweep", "run", toy.write(SWEEP, "rates.yaml"), "--workers", 0)
            journal = journal_path(toy.store).read_bytes()
            shown = browser.get(f"{url}/studies", timeout=PATIENCE).json()["study_summaries"]
            assert [one["study_name"].partition("-")[0] for one in shown] == [
                "sample gat",
                "sample gat sweep rates",
            ]
            first, second = browser.get(f"{url}/studies/0", timeout=PATIENCE).json()["trials"]
            moments = [
                datetime.fromisoformat(t[f"datetime_{end}"])
                for t in (first, second)
                for end in ("start", "complete")
            ]
            # The toy claims more seconds than it takes, so the two trials may seem to overlap.
            assert moments[0] < moments[1] < moments[3] and moments[0] < moments[2] < moments[3]
            assert browser.delete(f"{url}/studies/0", timeout=PATIENCE).status_code == 403
            assert journal_path(toy.store).read_bytes() == journal
            with pytest.raises(InputError, match="Choose another"):
                optuna_server(design, server.server_port)
        finally:
            server.shutdown()
