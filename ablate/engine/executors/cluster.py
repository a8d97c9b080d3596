"""Train on a Ray cluster that is already running. Ray schedules the runs; the runner retries them."""

import logging
import os
import re
import signal
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

from ablate import __version__
from ablate.engine import machine
from ablate.engine.executors.local import Worker
from ablate.engine.messages import Outcome, RunRequest
from ablate.errors import InputError
from ablate.store.store import Store

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
CHECK_SECONDS = 120
RECOUNT_SECONDS = 10


@dataclass(frozen=True)
class RayOptions:
    """Which cluster, and how much of it a run takes."""

    address: str
    cpus: float
    gpus: float | None
    """None leaves it to the device and to whether the cluster has any."""
    device: str
    whole_cards: bool = False
    """Whether a run's share, where that is left open, is a whole GPU."""

    def __post_init__(self) -> None:
        # Ray would take `local`, or no address, as a request to start a cluster.
        if not re.fullmatch(r"auto|[^\s/]+:\d{1,5}", self.target):
            raise InputError(
                f"--ray: found {self.target!r}, but expected a running cluster's HOST:PORT, or auto. "
                "Start one with `ray start --head`, and run this command on one of its nodes."
            )
        if not 0.001 <= self.cpus <= 1e6 or (self.cpus > 1 and self.cpus % 1):
            raise InputError(f"--ray-cpus: found {self.cpus:g}, but expected a fraction or a whole number.")
        if self.gpus and not 0.001 <= self.gpus <= 1:
            raise InputError(f"--ray-gpus: found {self.gpus:g}, but a run takes from 0 to 1 of a GPU.")
        if self.device == "mps" or (
            self.gpus is not None and self.device == ("cpu" if self.gpus else "cuda")
        ):
            other = "--ray" if self.device == "mps" else f"--ray-gpus {self.gpus:g}"
            raise InputError(f"--device {self.device} does not go with {other}. Remove one.")
        if not find_spec("ray"):
            raise InputError("--ray needs Ray, in the cluster's version: pip install ray")

    @property
    def target(self) -> str:
        return (self.address == "auto" and os.environ.get("RAY_ADDRESS")) or self.address

    def share(self, nodes: list[dict[str, float]]) -> dict[str, float]:
        """What a run takes, given each node's resources."""
        gpus = self.gpus
        if gpus is None:
            found = self.device == "auto" and any(node.get("GPU") for node in nodes)
            each = 1 if self.whole_cards else 1 / machine.RUNS_PER_CARD
            gpus = each if found or self.device == "cuda" else 0
        return {"CPU": self.cpus, "GPU": gpus}


def room(node: dict[str, float], share: dict[str, float]) -> int:
    """How many runs fit on a node. A run's part of a GPU lies on one card."""
    by_cpu = int(node.get("CPU", 0) / share["CPU"] + 1e-6)
    return min(by_cpu, int(node.get("GPU", 0)) * int(1 / share["GPU"] + 1e-6)) if share["GPU"] else by_cpu


class Cluster:
    """An executor. With `workers` it asks for that many runs at once, and else for as many as fit."""

    def __init__(self, options: RayOptions, store: Store, workers: int | None) -> None:
        import ray

        self.ray, self.workers = ray, workers
        self.running: dict[Future[Outcome], Any] = {}
        self.counted = (-float("inf"), 0)
        with ExitStack() as cleanup:
            # A node shares the store if it sees this file, which no copy of the store has.
            self.mark = str(cleanup.enter_context(store.in_use()))
            if not ray.is_initialized():  # Otherwise the user's script has joined, and keeps its connection.
                self._join(options.target)
                cleanup.callback(ray.shutdown)
            self.share = options.share([node["Resources"] for node in self._nodes()])
            self._check()
            self.cleanup = cleanup.pop_all()
        # Ray gives a task with a GPU a new process, as it must: CUDA is bound to its card for good.
        self.remote = ray.remote(
            num_cpus=self.share["CPU"],
            num_gpus=self.share["GPU"],
            max_retries=0,
            runtime_env={"env_vars": machine.ONE_THREAD},
        )(_carry_out)

    @property
    def capacity(self) -> int:
        if not self.workers and time.monotonic() - self.counted[0] > RECOUNT_SECONDS:
            places = sum(room(node["Resources"], self.share) for node in self._nodes())
            self.counted = time.monotonic(), max(1, places)
        return self.workers or self.counted[1]

    def submit(self, request: RunRequest) -> Future[Outcome]:
        # With no share of a GPU a task may still see the node's cards, which are other runs'.
        request = request.model_copy(update={"device": "cuda" if self.share["GPU"] else "cpu"})
        future: Future[Outcome] = Future()
        # Sent with each task, since Ray logs and displays a runtime environment, and a key is among these.
        env = tuple(item for tracker in request.trackers for item in tracker.variables().items())
        arguments = request.model_dump_json(), self.mark, __version__, env
        task = self.remote.options(name=request.title).remote(*arguments)
        self.running[future] = task
        task.future().add_done_callback(lambda ended: self._end(future, ended))
        return future

    def close(self) -> None:
        with self.cleanup:
            for task in list(self.running.values()):
                self.ray.cancel(task, force=True)

    def _end(self, future: Future[Outcome], ended: Future[str]) -> None:
        del self.running[future]
        try:
            outcome = Outcome.model_validate_json(ended.result())
        except BaseException as error:
            outcome = Outcome(state="lost", reason=f"Ray lost its worker or node ({type(error).__name__}).")
        future.set_result(outcome)

    def _join(self, address: str) -> None:
        try:
            if address != "auto":  # Ray itself keeps trying for many minutes.
                host, _, port = address.rpartition(":")
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
            on_sigterm = signal.getsignal(signal.SIGTERM)
            self.ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, OverflowError, RuntimeError, ValueError) as error:
            raise InputError(
                f"--ray {address}: cannot join a cluster there ({str(error).rstrip('.')}). "
                "Check it with `ray status`, and run this command on one of its nodes."
            ) from None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)

    def _nodes(self) -> list[dict[str, Any]]:
        return [node for node in self.ray.nodes() if node["Alive"]]

    def _check(self) -> None:
        from ray.exceptions import RayError, RayTaskError
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes = [node for node in self._nodes() if room(node["Resources"], self.share)]
        needs = f"{self.share['CPU']:g} CPUs" + (
            f" and {gpus:g} of a GPU" if (gpus := self.share["GPU"]) else ""
        )
        if not nodes and not self.workers:
            raise InputError(
                f"No node of the cluster has the {needs} that a run takes. Change --ray-cpus, --ray-gpus or "
                "--device, or pass --workers to wait for autoscaling."
            )
        ask = self.ray.remote(num_cpus=0, max_retries=0)(_unfit)
        answers = [
            ask.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            ).remote(self.mark, __version__)
            for node in nodes
        ]
        if answers:
            self.ray.wait(answers, num_returns=len(answers), timeout=CHECK_SECONDS)
        faults = []
        for node, answer in zip(nodes, answers, strict=True):
            try:
                fault = self.ray.get(answer, timeout=0)
            except RayTaskError as error:
                fault = f"cannot run ablate ({str(error).strip().splitlines()[-1]}). Install it there."
            except RayError:
                fault = "does not answer. Check it with `ray status`."
            if fault:
                faults.append(f"The node {_name(node)} {fault}")
        if faults:
            raise InputError("\n".join(faults))
        log.info("Ray has room for %d runs of %s on %d nodes.", self.capacity, needs, len(nodes))


def _name(node: dict[str, Any]) -> str:
    address = node["NodeManagerAddress"]
    return f"{node['NodeManagerHostname'] if node['NodeName'] == address else node['NodeName']} ({address})"


def _unfit(mark: str, version: str) -> str:
    """On a node: why it cannot work for this command, if it cannot."""
    commands = os.path.dirname(mark)
    with suppress(OSError):
        os.listdir(commands)  # Makes a network disk look again.
    if not os.path.exists(mark):
        return f"does not share ABLATE_HOME. Mount {os.path.dirname(commands)} there, under the same path."
    if version != __version__:
        return f"has ablate {__version__}, and this command {version}. Install the same on both."
    return ""


@cache
def _worker(env: tuple[tuple[str, str], ...]) -> Worker:
    """Each of Ray's processes keeps one, as a local command does: Ray itself cannot end what a run starts."""
    return Worker(dict(env))


def _carry_out(request: str, mark: str, version: str, env: tuple[tuple[str, str], ...]) -> str:
    if fault := _unfit(mark, version):  # It joined after the check.
        import ray

        node = next(node for node in ray.nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id())
        return Outcome(state="halted", reason=f"The node {_name(node)} {fault}").model_dump_json()
    worker = _worker(env)
    worker.start()
    return worker.call(RunRequest.model_validate_json(request)).model_dump_json()
