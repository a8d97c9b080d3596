"""`--ray`. No test here imports Ray: `on_a_cluster.py` does, in namespaces of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from ablate.engine.executors.cluster import RayOptions, room
from ablate.errors import InputError
from tests.harness.processes import PATIENCE, unshare
from tests.harness.studies import TOY
from tests.needs import ROOT, need


@pytest.mark.slow
def test_on_a_real_cluster(tmp_path):
    """A head node asks cloud metadata addresses unless all of this is set. Here it could reach none."""
    need(find_spec("ray") and shutil.which("ip"), "Ray and iproute2")
    # With their own process namespace, all of Ray's processes end with the test.
    sealed = unshare("--net", "--pid", "--fork", "--kill-child", "--mount-proc")
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # Short, for the paths of Ray's sockets.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        inner = [sys.executable, "-m", "pytest", "-xq", "--tb=short", "--disable-warnings", "--durations=5"]
        inner += [f"--basetemp={tmp_path}", "-pno:cacheprovider", Path(__file__).with_name("on_a_cluster.py")]
        done = subprocess.run(
            [*sealed, "sh", "-c", 'ip link set lo up && "$@"', "sh", *inner],
            cwd=ROOT,
            env=env,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE,
        )
    print(done.stdout, done.stderr)
    assert done.returncode == 0 and "skipped" not in done.stdout


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"ray": "local"}, "expected a running cluster"),
        ({"ray": ""}, "expected a running cluster"),
        ({"ray": "auto"}, "found 'local'"),
        ({"ray": "127.0.0.1:1", "ray_gpus": 2}, "from 0 to 1 of a GPU"),
        ({"ray": "127.0.0.1:1", "ray_gpus": 0.5, "device": "cpu"}, "does not go with"),
        ({"ray": "127.0.0.1:1", "ray_cpus": 0}, "a fraction or a whole number"),
        ({"ray_gpus": 0.5}, "Add --ray ADDRESS"),
    ],
)
def test_bad_flags_are_refused_before_ray_is_imported(new_lab, monkeypatch, options, refusal):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=refusal):
        new_lab(TOY).train(workers=1, **options)


def test_a_missing_extra_names_its_install_command(new_lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="pip install ray"):
        new_lab(TOY).train(workers=1, ray="127.0.0.1:1")


def test_shares_of_cards():
    need(find_spec("ray"), "Ray")
    plain, cards = {"CPU": 16}, {"CPU": 16, "GPU": 2}

    def places(cpus, gpus, device, *nodes):
        share = RayOptions("127.0.0.1:1", cpus, gpus, device).share(nodes)
        return [room(node, share) for node in nodes]

    assert places(1, None, "auto", plain, cards) == [0, 8]
    assert places(2, None, "cpu", plain, cards) == [8, 8]
    assert places(1, 0.4, "cuda", cards) == [4]
    assert places(1, None, "auto", plain) == [16] and places(1, None, "cuda", plain) == [0]
