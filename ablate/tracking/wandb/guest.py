"""Let a user's own calls to W&B reach the run that ablate has opened, and never one of their own."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import machinery
from types import ModuleType
from typing import Any

from ablate.tracking.protocol import Media

_OF_THE_RUN = (
    *("config", "summary", "log", "finish", "save", "watch", "unwatch", "define_metric", "alert"),
    *("use_artifact", "log_artifact", "log_model", "use_model", "link_model", "mark_preempting"),
)


class Guest:
    """The run as a user's code sees it: what it logs goes to `log`, and it cannot be finished."""

    def __init__(self, run: Any, log: Callable[[Mapping[str, Any]], None]) -> None:
        vars(self).update(_run=run, _sink=log)

    def log(self, data: Mapping[str, Any], *_: Any, **__: Any) -> None:
        self._sink(data)

    def finish(self, *_: Any, **__: Any) -> None:
        pass

    def __enter__(self) -> "Guest":
        return self

    __exit__ = finish

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)


@contextmanager
def hosting(run: Any, log: Callable[[Mapping[str, Any]], None], config: dict[str, Any]) -> Iterator[None]:
    """Make `run` W&B's global one. Without a run, a disabled one stands in, once the code imports W&B."""

    def host(wandb: ModuleType, undo: ExitStack) -> None:
        own = run or wandb.init(mode="disabled", reinit="create_new", config=config)
        if not run:
            undo.callback(own.finish)
        _serve(wandb, Guest(own, log))

    with _replacing(host):
        yield


@contextmanager
def muted(variables: Mapping[str, str]) -> Iterator[None]:
    """Outside a run: `wandb.init` gives a disabled run in any mode. W&B starts with these `variables`."""

    def mute(wandb: ModuleType, undo: ExitStack) -> None:
        from unittest.mock import patch

        start = wandb.init

        def init(*_: Any, config: Any = None, **__: Any) -> Any:
            with patch.dict(os.environ, variables):
                own = start(mode="disabled", reinit="create_new", config=config)
            undo.callback(own.finish)
            _serve(wandb, Guest(own, lambda _: None))
            return wandb.run

        vars(wandb).update(init=init, login=lambda *_, **__: True)

    with _replacing(mute):
        yield


def _serve(wandb: ModuleType, guest: Guest) -> None:
    vars(wandb).update({name: getattr(guest, name) for name in _OF_THE_RUN})
    vars(wandb).update(run=guest, init=lambda *_, **__: guest, login=lambda *_, **__: True)


@contextmanager
def _replacing(replace: Callable[[ModuleType, ExitStack], None]) -> Iterator[None]:
    """Call `replace` as soon as W&B is imported, and put its global names back at the end."""

    def host(wandb: ModuleType) -> None:
        for name in "run", "init", "login", *_OF_THE_RUN:
            undo.callback(setattr, wandb, name, getattr(wandb, name))
        replace(wandb, undo)

    with ExitStack() as undo:
        if "wandb" in sys.modules:
            host(sys.modules["wandb"])
        else:
            sys.meta_path.insert(0, finder := _AfterImport(host))
            undo.callback(sys.meta_path.remove, finder)
        yield


class _AfterImport:
    """Importing W&B takes seconds, which a run that never uses it should not wait for."""

    def __init__(self, then: Callable[[ModuleType], None]) -> None:
        self.then = then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> machinery.ModuleSpec | None:
        if name != "wandb" or not (spec := machinery.PathFinder.find_spec(name)) or not spec.loader:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            self.then(module)

        vars(spec.loader)["exec_module"] = exec_module
        return spec


def log_media(run: Any, values: Mapping[str, Any]) -> None:
    """One that W&B cannot show is left out: it is no reason to give up the run."""
    for name, value in values.items():
        with suppress(Exception):
            run.log({name: [*map(_shown, value)] if isinstance(value, list) else _shown(value)}, commit=False)


def _shown(value: Any) -> Any:
    import wandb

    if not isinstance(value, Media):
        return value
    if value.kind == "table":
        return wandb.Table(**value.options)
    data = value.data.detach().cpu().float().numpy() if hasattr(value.data, "detach") else value.data
    if value.kind == "histogram":
        return wandb.Histogram(data)
    if hasattr(data, "ndim"):
        # PyTorch puts the channels first, and gives values from 0 to 1.
        data = data.transpose(1, 2, 0) if data.ndim == 3 and data.shape[0] in (1, 3, 4) else data
        data = (data * (255 if data.max() <= 1 else 1)).clip(0, 255).astype("uint8")
    return wandb.Image(data, **value.options)
