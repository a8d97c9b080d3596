"""Starts `python -m MODULE` as a fork of one process that has imported the heavy libraries already.

That saves each command and each worker up to ten seconds. The fork is a process in its own right, with the
arguments, folder, environment, pipes, process group and exit code that a new one would have, and it imports
all of ablate itself. It differs in that the libraries are loaded and have one thread, the hash seed is 0,
and /proc shows the server's environment. `python -c`, a script, and a command inside another start cold.
"""

import atexit
import gc
import importlib
import inspect
import json
import os
import runpy
import select
import shutil
import signal
import site
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

LIBRARIES = ("pytorch_lightning", "wandb", "optuna", "pandas", "scipy.stats", "matplotlib.figure")
"""Not Ray, which reads its environment on import."""
FIXED = {"PYTHONHASHSEED": "0", **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}}
SCRIPT = os.path.join(sysconfig.get_path("scripts"), "ablate")
Cold = subprocess.Popen


class Popen(Cold):
    connect = None
    """Gives a socket to the server."""
    server = None

    def _execute_child(self, *arguments):
        asked = inspect.signature(Cold._execute_child).bind(self, *arguments).arguments
        env = {name: os.fspath(value) for name, value in (asked["env"] or os.environ).items()}
        if not (request := _program(asked["args"], env)):
            return super()._execute_child(*arguments)
        request |= {
            "env": env,
            "cwd": os.path.abspath(asked["cwd"] or "."),
            "umask": int(Path("/proc/self/status").read_text().split("Umask:")[1].split()[0], 8),
            "session": asked["start_new_session"],
            "group": os.getpgrp() if asked["process_group"] == -1 else asked["process_group"],
        }
        ends = [asked[name] for name in ("p2cread", "c2pwrite", "errwrite")]
        self.server = Popen.connect()
        socket.send_fds(self.server, [b"!"], [own if end == -1 else end for own, end in enumerate(ends)])
        self.server.sendall(json.dumps(request).encode() + b"\n")
        pipes = "p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite"
        self._close_pipe_fds(*(asked[name] for name in pipes))
        self.pid = int(self.server.recv(8, socket.MSG_WAITALL))

    def poll(self):
        if not self.server:
            return super().poll()
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if not self.server:
            return super().wait(timeout)
        if not select.select([self.server], [], [], timeout and max(timeout, 0))[0]:
            raise subprocess.TimeoutExpired(self.args, timeout)
        self.returncode = int(self.server.recv(8, socket.MSG_PEEK))  # Left there for other threads.
        return self.returncode

    def __del__(self):
        return self.server.close() if self.server else super().__del__()


def _program(command, env):
    """The module that a command runs, if a fork can stand for it."""
    differs = any(env.get(name, value) != value for name, value in FIXED.items())
    if differs or not isinstance(command, list | tuple):
        return None
    words = [os.fsdecode(word) for word in command]
    match words[words[0] == "/usr/bin/env" :]:
        case [sys.executable, "-m", module, *rest] if module != "pytest":
            return {"module": module, "arguments": rest, "path": ["."]}
        case [sys.executable, "-P", "-m", module, *rest]:
            return {"module": module, "arguments": rest, "path": []}
        case [name, *rest] if shutil.which(name, path=env.get("PATH")) == SCRIPT:
            return {"module": "ablate", "arguments": rest, "path": []}


def address():
    """Of the server, for processes that the tests do not start themselves, to `join`."""
    with Popen.connect() as connection:
        return connection.getpeername()


def join(address):
    subprocess.Popen, Popen.connect = Popen, lambda: _connect(address)


def _connect(address):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    return connection


@contextmanager
def forking():
    """While this is open, `subprocess` forks what it can. The server starts when it is first needed."""
    env = os.environ | FIXED | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1", "PYTHONPATH": ""}
    started, lock = [], threading.Lock()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()

        def connect():
            with lock:
                if not started:
                    command = [sys.executable, "-P", __file__, str(listener.fileno())]
                    options = {"stdin": subprocess.PIPE, "pass_fds": [listener.fileno()], "process_group": 0}
                    started.append(Cold(command, env=env | {"TMPDIR": folder}, cwd=folder, **options))
                    listener.close()  # Should the server die, no one waits for it.
            return _connect(address)

        with patch.object(Popen, "connect", connect), patch.object(subprocess, "Popen", Popen):
            yield
        for server in started:
            server.communicate()


def _serve(listener):
    """Until the tests' process closes its input."""
    join(listener.getsockname())
    for name in LIBRARIES:
        importlib.import_module(name)
    importlib.import_module("wandb.wandb_agent").Agent.POLL_INTERVAL = 0.5  # From 5 seconds.
    gc.freeze()
    signal.signal(signal.SIGCHLD, _reap)
    while 0 not in select.select([0, listener], [], [])[0]:
        with listener.accept()[0] as caller:
            if not os.fork():
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _parent(caller)
    os._exit(0)


def _reap(*_):
    """Rather than ignore them, so that `time` counts their processor time."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _parent(caller):
    """Stands in for the caller as the program's parent: passes the exit code on, and dies with the caller."""
    try:
        _, ends, *_ = socket.recv_fds(caller, 1, 3)
        with caller.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if not (child := os.fork()):
            _become(request, ends, caller)
        for end in ends:
            os.close(end)
        if caller not in select.select([os.pidfd_open(child), caller], [], [])[0]:
            caller.sendall(b"%8d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def _become(request, ends, caller):
    code = 1
    try:
        for own, end in enumerate(ends):
            os.dup2(end, own)
            os.close(end)
        if request["session"]:
            os.setsid()
        else:
            try:
                os.setpgid(0, request["group"])
            except PermissionError:  # The caller's group is in another session.
                os.setpgid(0, 0)
        with caller:
            caller.sendall(b"%8d" % os.getpid())
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.chdir(request["cwd"])
        os.umask(request["umask"])
        # W&B makes this folder on import, and the first fork to end would take it from the others.
        sys.modules["wandb.sdk.data_types._private"].MEDIA_TMP.name = tempfile.mkdtemp()
        os.environ.clear()
        os.environ.update(request["env"])
        os.environ.pop("WARM_SERVER", None)  # It has joined already.
        tempfile.tempdir = None
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        sys.stdout = open(1, "w", 1 if os.environ.get("PYTHONUNBUFFERED") else -1, closefd=False)  # noqa: SIM115
        path = [*request["path"], *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        sys.path[:0] = [os.path.abspath(entry) for entry in path if entry]
        importlib.invalidate_caches()
        site.execsitecustomize()
        sys.argv[1:] = request["arguments"]
        code = _run(request["module"])
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        os._exit(code)


def _run(module):
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
