"""Runs that are processes of their own. No worker imports torch for them, so GPUs are found without it."""

import os
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache

from ablate import __version__
from ablate.engine import machine
from ablate.engine.messages import RunRequest
from ablate.engine.recording import ScriptRecorder
from ablate.errors import Halt
from ablate.store.results import REVISION, Epoch, Result
from ablate.study.task import Task
from ablate.study.workspace import Host
from ablate.tracking.protocol import RunLog

VISIBLE = "CUDA_VISIBLE_DEVICES"
_OF_OUR_RUN = re.compile(r"WANDB_(SERVICE|RUN_ID|SWEEP_ID|SWEEP_PARAM_PATH)")
"""With these, a script that calls `wandb.init` would join the run that mirrors it."""


def work(request: RunRequest, task: Task, mirrors: list[RunLog], warnings: list[str]) -> None:
    """Train the run if it is not trained, then score it on test if that is asked for."""
    assert request.workspace
    job, folder = request.job, task.store.run(request.job.id)

    def on_curve(curve: list[Epoch], start: int) -> None:
        for mirror in mirrors:
            mirror.log_curve(curve)
        if request.pruner:
            request.pruner.check(curve, start=start)

    if not folder.done():
        card = _card(request.device)
        recorder = ScriptRecorder(request, folder, mirrors)
        host = Host(
            request.workspace, _environment(request, card), bool(request.test), on_curve, recorder.log
        )
        try:
            training, seconds = task.launch(job, host)
        finally:
            recorder.close(folder.progress().curve)
        warnings += [f"{request.title}: {warning}" for warning in training.warnings]
        folder.finish(
            Result(
                **job.model_dump(),
                **training.model_dump(),
                metric=request.metric,
                seconds=seconds,
                device="cuda" if card else "mps" if request.device == "mps" else "cpu",
                hardware=_name(card) if card else machine.hardware("cpu"),
                versions={"ablate": __version__, "python": platform.python_version()},
                revision=REVISION,
            )
        )
    if request.test:
        update = {"test": task.score(job, request.test, request.device), "test_inputs": request.test.inputs}
        folder.finish(folder.result().model_copy(update=update), request.test.key)


def cards(device: str) -> list[str]:
    """The GPUs that runs may take, as CUDA_VISIBLE_DEVICES names them."""
    if device not in ("auto", "cuda"):
        return []
    if VISIBLE not in os.environ:
        return [str(index) for index in range(len(_listed()))]
    # CUDA reads the list up to its first entry that is no device, such as -1.
    named = re.match(r"(?:\s*(?:\d+|(?:GPU|MIG)-[\w/-]+)\s*(?:,|$))*", os.environ[VISIBLE])
    return re.findall(r"[^\s,]+", named[0] if named else "")


def default_workers(device: str, threads: int) -> int:
    """Nothing tells how much of a GPU a script takes, so each gets a whole one."""
    return len(cards(device)) or max(1, machine.usable_cores() // threads)


def _card(device: str) -> str | None:
    if found := cards(device):
        return found[int(os.environ.get(machine.SLOT, 0)) % len(found)]
    if device == "cuda":
        raise Halt(f"--device cuda: neither {VISIBLE} nor nvidia-smi names a GPU. Use cpu or auto.")
    return None


def _environment(request: RunRequest, card: str | None) -> dict[str, str]:
    assert request.workspace
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (_OF_OUR_RUN.fullmatch(name) or (name.startswith("WANDB_") and value.startswith(request.home)))
    }
    # Unbuffered, or its curve would arrive when it ends, too late for pruning.
    env = {"PYTHONHASHSEED": "0", **inherited, "PYTHONUNBUFFERED": "1", "PWD": request.workspace.folder}
    env |= dict.fromkeys(machine.ONE_THREAD, str(request.job.threads))
    env.pop("PYTHONPATH", None)
    if request.workspace.python_path:
        env["PYTHONPATH"] = os.pathsep.join(request.workspace.python_path)
    return env | ({VISIBLE: card or ""} if card or request.device == "cpu" else {})


@cache
def _listed() -> list[tuple[str, str]]:
    """The name and UUID of each of this machine's GPUs."""
    with suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60).stdout
        return re.findall(r"^GPU \d+: (.*) \(UUID: (.*)\)", printed, re.M)
    return []


def _name(card: str) -> str:
    found = (
        name for index, (name, uuid) in enumerate(_listed()) if card == str(index) or uuid.startswith(card)
    )
    return next(found, "GPU")
