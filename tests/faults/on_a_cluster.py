"""Two real Ray nodes on loopback. Only `test_ray.py` runs this file, with no network but `lo`."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import toy_task, warm
from tests.harness.lab import snapshot
from tests.harness.processes import ended, until
from tests.harness.registering import register
from tests.harness.studies import LIT, LIT_SEARCH, TOY

assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
assert (Path.home() / "ray_bootstrap_config.yaml").read_text() == "{}"
assert os.environ["RAY_USAGE_STATS_ENABLED"] == os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"

NODE = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "num_cpus": 1}
# As `Cluster.add_node` does it: `ray start` adds no node under the variables above.
STRANGER = f"""
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
own = dict(node_name="stranger", object_store_memory=150 * 2**20, min_worker_port=0, max_worker_port=0)
node = Node(RayParams(gcs_address=sys.argv[1], **own, **{NODE}))
signal.pause()
"""


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture(scope="module")
def cluster(faults):
    from ray.cluster_utils import Cluster

    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"FAULT": "hold 2", "FAULTS": faults, "WARM_SERVER": warm.address()}.items():
            patch.setenv(name, str(value))
        register(patch, "toy", toy_task.Toy)
        # Ray would take a quarter of a minute to miss a node.
        watchful = {"health_check_period_ms": 1000, "health_check_initial_delay_ms": 0}
        cluster = Cluster(initialize_head=True, head_node_args={**NODE, "_system_config": watchful})
        cluster.add_node(**NODE)
        patch.delenv("FAULT")
        patch.delenv("WARM_SERVER")
        yield cluster
        cluster.shutdown()


def alive(process):
    """A dying process is a zombie once its first thread ends, but holds its locks until the last does."""
    try:
        status = Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False
    return "State:\tZ" not in status or "Threads:\t1\n" not in status


def test_a_killed_node_loses_nothing_and_the_results_are_the_local_ones(new_lab, cluster, faults):
    study = {"search": LIT_SEARCH, "factors": {"net": {"options.lr": [0.01]}}}
    local, lab = new_lab(LIT, **study), new_lab(LIT, **study)
    local.train()
    (faults / "hold").touch()
    driver = lab.start("run", lab.file, "--ray", cluster.address)
    until(lambda: len(list(faults.glob("held-*"))) == 2, driver)
    workers = [path.name.removeprefix("held-") for path in faults.glob("held-*")]
    (lab.folder / "lit.py").unlink()  # The nodes have it from the store.
    cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
    until(lambda: sum(map(alive, workers)) == 1, driver)
    (faults / "hold").unlink()
    output = ended(driver)
    assert "room for 2 runs" in output and "on 2 nodes" in output and "Trying again" in output
    assert lab.results() == local.results()
    runs = lab.status()
    assert {run["kind"] for run in runs} == {"trial", "final", "factor"}
    assert [lab.result(run)["resumed_from_epoch"] for run in runs if run["state"] == "done"].count(2) == 1
    until(lambda: not any(map(alive, workers)))


def test_no_task_outlives_a_killed_driver(new_lab, cluster, faults):
    lab = new_lab(TOY)
    (faults / "hold").touch()
    driver = lab.start("run", lab.file, "--ray", "auto", WANDB_NOTES="the driver's")
    _, worker = until(
        lambda: (faults / "trained").exists() and (faults / "trained").read_text().split(), driver
    )[:2]
    assert (faults / "notes").read_text() == "the driver's"
    driver.kill()
    ended(driver, -9)
    until(lambda: not alive(worker))
    (faults / "hold").unlink()
    assert lab.status()[0]["state"] == "interrupted"


def test_a_stuck_run_is_stopped_and_users_runs_share_no_process(new_lab, cluster, faults):
    variants = {"stuck": {"fault": "stuck"}, "a": {"own": True}, "b": {"own": True, "x": 1.0}}
    lab = new_lab(TOY, seeds=1, variants=variants, timeout_minutes=0.05)
    (faults / "trained").unlink(missing_ok=True)
    assert "took longer than" in lab.command("run", lab.file, "--ray", "auto", "--workers", 1, code=1)
    assert [run["state"] for run in lab.status()] == ["failed", "done", "done"]
    processes = {*(faults / "trained").read_text().split()[1::2], *(faults / "children").read_text().split()}
    assert len(processes) == 4 and until(lambda: not any(map(alive, processes)))


def test_a_script_runs_in_its_folder_with_no_gpu_of_another_run(new_lab, cluster):
    base = {"command": "sh run.sh {seed}", "metric": {"name": "x", "direction": "max"}}
    lab = new_lab({"seeds": 2, "base": base, "variants": {"a": {}}})
    lab.write("""test "${CUDA_VISIBLE_DEVICES-unset}" = "" && echo "{'val_x': 0, 'test_x': $1}" """, "run.sh")
    lab.command("run", lab.file, "--ray", "auto", "--shard", "1/1")
    assert [lab.result(run)["test"]["values"] for run in lab.status()] == [{"x": 0}, {"x": 1}]


def test_a_cluster_that_cannot_do_the_work_is_refused(new_lab, cluster):
    lab = new_lab(TOY)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot join a cluster" in lab.command("run", lab.file, "--ray", address, code=2)
    output = lab.command("run", lab.file, "--ray", cluster.address, "--ray-gpus", 0.5, code=2)
    assert "No node of the cluster has" in output and "0.5 of a GPU" in output

    # A node that has a disk of its own where the others have the store.
    start = [sys.executable, "-c", STRANGER, cluster.address]
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', lab.home]
    node = subprocess.Popen([*hidden, *start], stdout=subprocess.DEVNULL)
    try:
        until(lambda: any(row["NodeName"] == "stranger" for row in cluster.global_state.node_table()), node)
        output = lab.command("run", lab.file, "--ray", cluster.address, code=2)
    finally:
        node.terminate()
        node.wait()
    assert (
        "The node stranger (127.0.0.1) does not share ABLATE_HOME" in output and output.count("The node") == 1
    )
    assert not snapshot(lab.home / "runs")
