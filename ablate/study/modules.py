"""Users' own classes: their code is copied into the store by digest, and imported from that copy alone."""

import builtins
import importlib
import inspect
import os
import shutil
import sys
import traceback
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import machinery, util
from pathlib import Path
from typing import Any

from ablate.study import files, sources
from ablate.study.errors import InputError, RunError, SettingError, suggest
from ablate.study.store import Store

KIND = "modules"
_PREFIX = "ablate_code_"
_INDEX = "index.json"
_IMPORTING = ContextVar("importing", default=True)


def snapshot(store: Store, folder: Path, name: str) -> str:
    """Copy the code of `module:Class`, with the local modules that it imports, and give its digest.

    Runs none of it. An installed package is not copied: its name and version stand for it.
    """
    code, release = sources.gather(folder, name)
    index = {"files": {file: files.digest(source) for file, source in code.items()}, "release": release}
    key = files.digest(index)
    if not _intact(path := store.input(KIND, key)):
        shutil.rmtree(path, ignore_errors=True)
        try:
            with files.committing(path) as draft:
                files.write_json(draft / _INDEX, index)
                for file, source in code.items():
                    files.write_bytes(draft / file, source)
        except OSError:
            if not _intact(path):  # Otherwise another command stored it first.
                raise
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


def load(store: Store, digest: str, name: str) -> type:
    """The class, from the code with this digest. Any number of versions can live in one process."""
    _, module_name, class_name = sources.split(name)
    if not _intact(path := store.input(KIND, digest)):
        raise RunError(f"{path} is missing or damaged. Run the study again to restore it.")
    if stored := files.read_json(path / _INDEX)["files"]:
        _mount(_PREFIX + digest, path, {file.split("/")[0].removesuffix(".py") for file in stored})
    with blaming(f"importing {module_name}"):
        found: Any = importlib.import_module(f"{_PREFIX}{digest}.{module_name}" if stored else module_name)
    for part in class_name.split("."):
        if not hasattr(found, part):
            classes = [key for key, value in vars(found).items() if isinstance(value, type)]
            raise InputError(f"{module_name} has no class '{class_name}'. {suggest(part, classes)}")
        found = getattr(found, part)
    if not isinstance(found, type):
        raise InputError(f"{plain(name)} is a {type(found).__name__}, but expected a class.")
    return found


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
    for package, root in _Finder.roots.items():
        message = message.replace(f"{package}.", "").replace(root + os.sep, "")
    return message


def _own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    roots = tuple(root + os.sep for root in _Finder.roots.values())
    return [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(roots)]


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
    """Only plain types are judged: of any other, the class knows best."""
    origin = typing.get_origin(wanted)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, branch) for branch in typing.get_args(wanted))
    if origin is typing.Literal:
        return value in typing.get_args(wanted)
    if wanted is float:
        return type(value) in (int, float)
    if wanted in (int, str, bool, types.NoneType):
        return type(value) is wanted
    return isinstance(value, list | tuple) if (origin or wanted) in (list, tuple) else True


def _intact(path: Path) -> bool:
    try:
        index = files.read_json(path / _INDEX)
        held = all(files.file_digest(path / file) == key for file, key in index["files"].items())
    except (OSError, ValueError, KeyError):
        return False
    return held and files.digest(index) == path.name


def _mount(package: str, path: Path, local: set[str]) -> None:
    """Make the stored code a package, in which `import helpers` means its own copy of `helpers`."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if _Finder.roots.get(package) != str(path):
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
        spec = machinery.ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(path)]
        sys.modules[package] = util.module_from_spec(spec)
        _Finder.roots[package], _Finder.local[package] = str(path), local


def _import(
    package: str, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> types.ModuleType:
    top = name.partition(".")[0]
    if level or top not in _Finder.local[package]:
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = builtins.__import__(f"{package}.{name}", globals, locals, fromlist)
    return module if fromlist else sys.modules[f"{package}.{top}"]


class _Finder:
    roots: typing.ClassVar[dict[str, str]] = {}
    local: typing.ClassVar[dict[str, set[str]]] = {}

    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> machinery.ModuleSpec | None:
        if name.partition(".")[0] not in cls.roots:
            return None
        spec = machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> types.CodeType:
        """Always from the source, which the digest covers: no bytecode is read or written."""
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: types.ModuleType) -> None:
        own_import = partial(_import, self.name.partition(".")[0])
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": own_import}
        super().exec_module(module)
