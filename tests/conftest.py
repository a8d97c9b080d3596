"""Keeps every test away from the user's store and from any server."""

import os
import signal
import socket

import pytest

from tests.needs import SHARED


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """W&B is pointed at a loopback port that this session holds and that accepts nothing."""
    # A shell's background job ignores Ctrl-C, and would hand that down to the commands that tests stop so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in [name for name in os.environ if name.startswith(("WANDB_", "ABLATE_"))]:
            patch.delenv(name)
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_BASE_URL", nowhere)
        patch.setenv("WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL", nowhere)
        patch.setenv("ABLATE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("ABLATE_MIRROR", str(SHARED / "mirror"))
        yield


@pytest.fixture(params=[0o002, 0o022, 0o077], ids=oct)
def umask(request):
    before = os.umask(request.param)
    yield request.param
    os.umask(before)
