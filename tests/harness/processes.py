"""Wait for processes, and look at them."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.needs import need

PATIENCE = 300


def ended(process, code=0):
    """What it printed, which must hold no traceback."""
    output = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == code and "Traceback" not in output, f"{process.returncode}: {output}"
    return output


def state_of(process):
    """The kernel's letter for it, such as T for stopped. None once it has ended."""
    with suppress(OSError):
        letter = Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0]
        return None if letter in "ZX" else letter


def until(condition, *processes):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        for process in processes:
            assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def unshare(*namespaces):
    """The command that runs another in new namespaces."""
    command = ["unshare", *(["--map-root-user"] if os.geteuid() else []), *namespaces]
    works = shutil.which("unshare") and not subprocess.run([*command, "true"], capture_output=True).returncode
    need(works, "the right to make namespaces")
    return command
