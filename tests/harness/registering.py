"""Put a test's task in the registry, in this process and in the workers and commands that it starts."""

import os
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

from ablate.tasks import TASKS

STARTUP = Path(__file__).with_name("startup")


def package(path):
    return SimpleNamespace(task_class=lambda: resolve_name(path), add_commands=lambda app: None)


def register(monkeypatch, name, task):
    path = f"{task.__module__}:{task.__qualname__}"
    monkeypatch.setitem(TASKS, name, package(path))
    monkeypatch.setenv("TOY_TASK", f"{name}={path}")
    monkeypatch.setenv("PYTHONPATH", f"{STARTUP}{os.pathsep}{STARTUP.parents[2]}", prepend=os.pathsep)
    monkeypatch.syspath_prepend(STARTUP)
