"""The processes that runs get, and how each fault in one comes to an end."""

import os
import signal

import pytest

from ablate.api import running
from ablate.api.designs import design_of
from ablate.engine import runner
from ablate.engine.executors.local import Pool
from ablate.engine.messages import request_for
from ablate.errors import InputError, RunError
from ablate.study.file.loading import load
from ablate.study.plan import Plan
from tests.harness import toy_task as toy
from tests.harness.lab import snapshot
from tests.harness.processes import ended, state_of, until
from tests.harness.studies import TOY, TOY_SEARCH


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture(scope="module")
def pool(faults):
    """One worker for all tests, since each imports torch."""
    pool = Pool(1)
    pool.workers[0].env = {"FAULTS": str(faults)}
    close, pool.close = pool.close, lambda: None
    yield pool
    close()


@pytest.fixture
def pooled(new_lab, pool, faults, monkeypatch):
    def pooled(variants, **changes):
        lab = new_lab(TOY, **{"seeds": 1, "variants": variants, **changes})
        lab.folder = faults
        return lab

    for path in faults.iterdir():
        path.unlink()
    monkeypatch.setattr(runner, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(running, "Pool", lambda workers: pool)
    return pooled


def states(lab):
    return [run["state"] for run in lab.status()]


@pytest.mark.slow
def test_only_ablates_own_runs_share_a_process(pooled):
    owns = [False, False, True, True, False]
    lab = pooled({f"v{x}": {"x": x, "own": own} for x, own in enumerate(owns)})
    assert not lab.train(workers=1).failures
    processes = [process for _, process in lab.trained()]
    assert processes[0] == processes[1] and len(set(processes)) == 4
    assert [bool(state_of(process)) for process in processes] == [False] * 4 + [True]


def test_a_dead_workers_last_output_is_shown(pooled, caplog):
    lab = pooled({"bad": {"fault": "crashes"}})
    (failure,) = lab.train(workers=1).failures
    assert "Aborted" in failure and "its last words" in lab.run_folder().log.read_text()
    assert caplog.text.count("its last words") == 3 and 'toy_task.py", line' in caplog.text


def test_a_run_stuck_in_c_is_stopped_at_its_time_limit(pooled, pool):
    lab = pooled({"stuck": {"fault": "stuck"}, "good": {}})
    design = design_of(load(lab.file), lab.home)
    stuck, good = (request_for(run, design, "cpu") for run in Plan(design).fixed())
    outcome = pool.submit(stuck.model_copy(update={"timeout_minutes": 0.03})).result()
    assert outcome.reason == "It took longer than `timeout_minutes: 0.03`, and was stopped."
    processes = [lab.trained()[0][1], (lab.folder / "children").read_text().strip()]
    until(lambda: not any(map(state_of, processes)))
    assert pool.submit(good.model_copy(update={"timeout_minutes": 5})).result().state == "done"
    design.task.store.save(Plan(design).manifest())
    assert states(lab) == ["failed", "done"]


def test_the_time_limit_holds_in_this_process_and_changes_no_id(new_lab):
    lab = new_lab(TOY, seeds=1, variants={"slow": {}})
    (lab.folder / "hold").touch()
    stopped = lab.train("timeout_minutes=0.005")
    assert "took longer than" in stopped.failures[0]
    (lab.folder / "hold").unlink()
    ended = lab.train()
    assert not ended.failures
    assert (ended.manifest.key, ended.manifest.uses) == (stopped.manifest.key, stopped.manifest.uses)
    for bad in "0", "-1", "soon", ".inf", ".nan", "true":
        with pytest.raises(InputError, match="timeout_minutes"):
            lab.train(f"timeout_minutes={bad}")


def test_a_devices_error_reaches_no_other_run(pooled):
    """Against a stand-in: the errors are raised by hand."""
    variants = {}
    for x, fault in enumerate(toy.DEVICE_ERRORS):
        variants |= {fault: {"fault": fault}, f"after-{fault}": {"x": x}}
    lab = pooled(variants)
    failures = lab.train(workers=1).failures
    assert all("Its device failed" in failure and "3 times" in failure for failure in failures)
    assert states(lab) == ["failed", "done"] * len(toy.DEVICE_ERRORS)


@pytest.mark.parametrize("fault", ["busy", "assert"])
def test_a_trial_is_charged_only_with_its_own_assert(pooled, fault):
    search = TOY_SEARCH | {"trials": 2, "sampler": "grid", "space": {"fault": ["", fault]}}
    lab = pooled({"a": {}}, search=search)
    if fault == "busy":
        with pytest.raises(RunError, match=r"busy or unavailable.*3 times"):
            lab.train(workers=1)
        assert not snapshot(lab.home, "failure.json")
        (lab.folder / "mended").touch()
    (search,) = lab.train(workers=1).manifest.searches
    assert [trial.state for trial in search.trials] == ["done", "done" if fault == "busy" else "failed"]


def test_where_a_fork_will_not_do_a_new_process_is_started(pooled, caplog):
    """Last of the pool's tests, since its worker forks no more."""
    lab = pooled({"a": {"fault": "refuses-forks"}})
    assert not lab.train(workers=1).failures
    assert "Cannot re-initialize" in caplog.text and len(lab.trained()) == 2


def test_a_devices_error_in_this_process_stops_the_command(new_lab, monkeypatch):
    monkeypatch.setattr(toy, "broken", [])
    lab = new_lab(TOY, variants={"bad": {"fault": "assert"}, "good": {}})
    with pytest.raises(RunError, match="With --workers 1 or more"):
        lab.train()
    assert len(lab.trained()) == 1 and not snapshot(lab.home, "failure.json")


@pytest.mark.slow
@pytest.mark.parametrize("worker_too", [False, True])
def test_a_run_stuck_in_c_stops_and_ends_with_its_command(new_lab, worker_too):
    lab = new_lab(TOY, seeds=1, variants={"stuck": {"fault": "stuck"}})
    before = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    driver = lab.start("run", lab.file, "--workers", 1, job=True)
    signal.signal(signal.SIGTSTP, before)
    children = lab.folder / "children"
    child = until(lambda: children.exists() and children.read_text().strip(), driver)
    processes = [driver.pid, lab.trained()[0][1], child]
    for number, state in (signal.SIGTSTP, "T"), (signal.SIGCONT, "S"), (signal.SIGTSTP, "T"):
        os.killpg(driver.pid, number)
        until(lambda state=state: {state_of(process) for process in processes} == {state}, driver)
    if worker_too:
        os.kill(os.getsid(int(child)), signal.SIGKILL)
    os.killpg(driver.pid, signal.SIGKILL)
    ended(driver, -9)
    until(lambda: not lab.processes() and not any(map(state_of, processes)))
    assert states(lab) == ["interrupted"]
