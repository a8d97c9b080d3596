"""Users' own classes: their code is copied into the store by digest, and imported from that copy alone."""

import importlib
import inspect
import math
import os
import re
import traceback
import types
import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ablate.errors import InputError, RunError, SettingError, suggest
from ablate.store import files
from ablate.store.integrity import lost
from ablate.store.store import Store
from ablate.usercode import audit, locations, scopes, sources
from ablate.usercode.scopes import Copy, Scope

KIND = "modules"
NORMALIZED = ".normalized"
"""Marks a copy whose own digest is in no run's id: see `equivalents`."""
_IMPORTING = ContextVar("importing", default=True)


def snapshot(store: Store, folder: Path, name: str, options: Any = None) -> str:
    """Copy the code of `module:Class`, with the user's own modules that it imports, and give its digest.

    Runs none of it. Strings in `options`, such as a `_target_`, may name further modules. An installed
    package is not copied: if the class is in one, its name and version stand for it.
    """
    if (question := (folder, name, frozenset(sources.strings_in(options)))) not in store.snapshots:
        store.snapshots[question] = keep(store, sources.gather(*question, store.read_source, store.home))
    return store.snapshots[question]


def keep(store: Store, code: sources.Code) -> str:
    """Copy these files into the store, and give their digest."""
    digests = {file: files.digest(content) for file, content in code.files.items()}
    further = {"elsewhere": sorted(code.elsewhere), "left_out": sorted(code.left_out)}
    index = {"files": digests, "release": code.release} | {k: v for k, v in further.items() if v}
    Copy.write(store.input(KIND, key := files.digest(index)), index, code.files | {NORMALIZED: b""})
    return key


def plain(name: str) -> str:
    """`module:Class` without the folder that the name may begin with: what ids and reports hold."""
    return ":".join(sources.split(name)[1:])


@contextmanager
def unimported() -> Iterator[None]:
    """For a command that only looks: inside this, tasks skip the checks that would run a user's code."""
    token = _IMPORTING.set(False)
    try:
        yield
    finally:
        _IMPORTING.reset(token)


def may_import() -> bool:
    return _IMPORTING.get()


def scope() -> Scope:
    """A context in which the code that `load` loads is imported afresh, and under its own names.

    Modules of the same names are set aside meanwhile. Leaving it restores `sys.path` and `sys.modules`.
    """
    return Scope()


def kept() -> Scope:
    """The scope that is in force or else a new one, for objects that live on: enter it again to use them."""
    return scopes.active() or Scope(lasting=True)


def uncovered() -> list[str]:
    """Warnings on the user's code and files that the scope in force has used, and that no digest covers."""
    found = scopes.active()
    names, packages = (found.strays(), found.left_out()) if found else ([], [])
    return (
        [
            f"The run imported {name}, which is not part of its id, so editing that module will not trigger "
            f"a new run. Put it on Python's path, and add `import {name}` to your code."
            for name in names
        ]
        + [
            f"The run used {Path(file).name} by its path. The file is not part of the run's id, so editing "
            "it will not trigger a new run. Import it by name, or list it in a dataset's `files`."
            for file in (audit.by_path(found) if found else [])
        ]
        + [
            f"The data files of {package} are too many or too large to copy, so they are not part of the "
            "run's id. Move those that affect the result to a dataset's `files`."
            for package in packages
        ]
    )


def load(store: Store, digest: str, name: str) -> type:
    """The class, from the code with this digest. Any number of versions can live in one process."""
    _, module_name, class_name = sources.split(name)
    if not (copy := Copy.read(path := store.input(KIND, digest))):
        raise lost(path)
    audit.listen()
    with kept() as outer, outer.mount(copy, store.cache), blaming(f"importing {module_name}"):
        found: Any = importlib.import_module(module_name)
    for part in class_name.split("."):
        if not hasattr(found, part):
            classes = [key for key, value in vars(found).items() if isinstance(value, type)]
            raise InputError(f"{module_name} has no class '{class_name}'. {suggest(part, classes)}")
        found = getattr(found, part)
    if not isinstance(found, type):
        raise InputError(f"{plain(name)} is a {type(found).__name__}, but expected a class.")
    return found


def arguments(store: Store, digest: str, name: str) -> dict[str, list[Any]] | None:
    """The class's keyword arguments, each with a list of its default, if it has one, as plain data.

    Cached, so that the rerun of a finished study imports no code. None if unknown under `unimported`.
    """
    path = store.cache / "arguments" / f"{files.digest([digest, plain(name)])}.json"
    with suppress(OSError, ValueError, KeyError):
        return dict(files.read_json(path)["arguments"])
    if not may_import():
        return None
    with kept():
        listed = list(inspect.signature(load(store, digest, name).__init__).parameters.values())[1:]  # type: ignore[misc]
        found = {
            p.name: [] if p.default is p.empty else [_shown(p.default)]
            for p in listed
            if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
    files.write_json(path, {"arguments": found})
    return found


def defaults(store: Store, digest: str, name: str, stated: Collection[str]) -> dict[str, Any]:
    """The class's default for each argument that is not `stated`."""
    found = arguments(store, digest, name) or {}
    return {key: default[0] for key, default in found.items() if default and key not in stated}


def _shown(value: Any) -> Any:
    if type(value) in (types.NoneType, bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_shown(inner) for inner in value]
    return f"<{value.__name__}>" if hasattr(value, "__name__") else re.sub(r" at 0x\w+", "", repr(value))


@contextmanager
def blaming(doing: str) -> Iterator[None]:
    """Turn an exception in a user's code into an InputError that shows their own lines."""
    try:
        yield
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{doing} raised {explain(error)}") from None


def raised_by_user(error: BaseException) -> bool:
    return bool(_own_frames(error))


def explain(error: BaseException) -> str:
    """The exception, and under it the lines of its traceback that are in a user's files."""
    lines = [f"  {frame.filename}, line {frame.lineno}: {frame.line}" for frame in _own_frames(error)[-10:]]
    message = "\n".join([f"{type(error).__name__}: {error}", *lines])
    for root in tuple(locations.COPIES):
        message = message.replace(root + os.sep, "")
    return message


def _own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    return [frame for frame in traceback.extract_tb(error.__traceback__) if locations.is_copy(frame.filename)]


def check_arguments(cls: type, options: Mapping[str, Any], *, given: Sequence[str]) -> None:
    """Raise SettingError unless `cls` can be called with `options` and the keyword arguments `given`.

    The error's place is the option's name, or empty where the class itself is at fault.
    """
    parameters = inspect.signature(cls.__init__).parameters  # type: ignore[misc]
    listed = list(parameters.values())[1:]
    named = {p.name: p for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    # With no __init__ of its own, a class shows the (*args, **kwargs) of torch's Module, which takes none.
    own = cls.__init__.__qualname__ not in ("object.__init__", "Module.__init__", "LightningModule.__init__")  # type: ignore[misc]
    open_ended = own and any(p.kind == p.VAR_KEYWORD for p in listed)
    for name in given:
        if name not in named and not open_ended:
            raise SettingError(
                (), f"{cls.__name__}.__init__ has no argument '{name}'. It must take: {', '.join(given)}."
            )
    for name, value in options.items():
        if name in given:
            raise SettingError((name,), f"ablate gives this argument to {cls.__name__} itself. Remove it.")
        if name not in named and not open_ended:
            known = [known for known in named if known not in given]
            raise SettingError((name,), f"{cls.__name__} takes no such argument. {suggest(name, known)}")
        if name in named and not _fits(value, wanted := _annotation(cls, named[name])):
            shown = wanted.__name__ if isinstance(wanted, type) else str(wanted).replace("typing.", "")
            raise SettingError((name,), f"found {value!r}, but {cls.__name__} expects {shown}.")
    for p in listed:
        if p.default is p.empty and p.kind == p.POSITIONAL_ONLY and own:
            raise SettingError((), f"{cls.__name__} must take '{p.name}' by keyword. Remove the `/`.")
        if p.default is p.empty and p.name in named and p.name not in (*options, *given):
            raise SettingError((p.name,), f"{cls.__name__} needs this argument. Add it.")


def _annotation(cls: type, parameter: inspect.Parameter) -> Any:
    holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
    try:
        return typing.get_type_hints(holder, inspect.unwrap(cls.__init__).__globals__)["it"]  # type: ignore[misc]
    except Exception:  # An annotation may name what only a type checker imports.
        return Any


def _fits(value: Any, wanted: Any) -> bool:
    """Only plain types are judged: of any other, and of a list's items, the class knows best."""
    kind = typing.get_origin(wanted) or wanted
    if kind in (typing.Union, types.UnionType):
        return any(_fits(value, branch) for branch in typing.get_args(wanted))
    if kind not in (bool, int, float, str, types.NoneType, typing.Literal, list, tuple):
        return True
    try:
        TypeAdapter(list | tuple if kind in (list, tuple) else wanted).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True
