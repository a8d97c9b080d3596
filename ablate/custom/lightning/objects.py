"""Arguments that are objects, written as LightningCLI (`class_path`) or Hydra (`_target_`) writes them."""

import collections.abc
import dataclasses
import inspect
import pkgutil
import re
import sys
import types
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ablate.errors import InputError, SettingError, about, suggest
from ablate.usercode import habits, modules

_LIGHTNING = re.compile(r"^(lightning\.pytorch|pytorch_lightning)(?=\.)")
_NAMESPACES = ("{}.callbacks", "{}.loggers", "torch.optim", "torch.optim.lr_scheduler", "torch.nn")
"""Where a class is looked for that is named without its module, after the user's own file."""
_HYDRA = ("_target_", "_partial_", "_args_", "_recursive_", "_convert_")
_CLI = ("class_path", "init_args", "dict_kwargs")
_PLAIN = (str, int, float, bool)


def named(value: Any) -> str | None:
    """The class or function that a mapping stands for, if it is an object."""
    if isinstance(value, Mapping) and isinstance(name := value.get("_target_", value.get("class_path")), str):
        return name if "_target_" in value or value.keys() <= set(_CLI) else None
    return None


def arguments_of(value: Mapping[str, Any]) -> dict[str, Any]:
    if "_target_" in value:
        return {key: inner for key, inner in value.items() if key not in _HYDRA}
    return {**(value.get("init_args") or {}), **(value.get("dict_kwargs") or {})}


def within(value: Any) -> Iterator[Mapping[str, Any]]:
    """All objects in a value, at any depth."""
    if named(value):
        yield value
    if isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from within(inner)


@dataclasses.dataclass(frozen=True)
class Builder:
    """Use it in the scope that the user's code is loaded in. Raises SettingError with a value's place."""

    owner: type
    """The user's class."""
    lightning: str
    """The package that it is written against. Either package's name in a path means this one."""
    dry: bool = False
    """Import the classes and check their arguments' names, but call nothing."""

    def arguments(self, options: Mapping[str, Any], habit: habits.Instantiating) -> dict[str, Any]:
        """The owner's arguments. One that it would instantiate itself is left as it was written."""
        hints, built = _hints(self.owner), dict(options)
        for name, value in options.items():
            wanted = hints.get(name, Any)
            if name not in habit.names and not (habit.at_all and _is_vague(wanted)):
                with about(name):
                    built[name] = self.value(value, wanted)
        return built

    def value(self, value: Any, wanted: Any = Any) -> Any:
        """`wanted` is the annotation. A value in which nothing is built is given back itself."""
        kinds = _branches(wanted)
        if isinstance(value, str):
            return self._from_name(value, kinds)
        if not isinstance(value, Mapping | list) or any(map(_is_data, kinds)):
            return value
        if isinstance(value, Mapping) and named(value):
            return self.make(value, wanted)
        if isinstance(value, Mapping) and (record := next(filter(dataclasses.is_dataclass, kinds), None)):
            return self._call(record, [], dict(value), later=False)
        of_items = [typing.get_args(kind)[-1] for kind in kinds if _is_container(kind)]
        items = {}
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            with about(key):
                items[key] = self.value(inner, of_items[0] if of_items else Any)
        if all(item is value[key] for key, item in items.items()):
            return value
        return items if isinstance(value, Mapping) else list(items.values())

    def make(self, written: Mapping[str, Any], wanted: Any = Any, **forced: Any) -> Any:
        """The object. `forced` replace those of its arguments that it has."""
        target, given = self.target(written), arguments_of(written)
        given |= {name: value for name, value in forced.items() if name in (_parameters(target) or ())}
        later = (
            bool(written.get("_partial_")) if "_target_" in written else _is_factory(target, given, wanted)
        )
        if written.get("_recursive_") is False:
            call = partial(target, *written.get("_args_", []), **given)
            return call if later or self.dry else call()
        with about(*(["init_args"] if written.get("init_args") else [])):
            return self._call(target, self.value(written.get("_args_", [])), given, later=later)

    def target(self, written: Mapping[str, Any]) -> Any:
        with about("_target_" if "_target_" in written else "class_path"):
            if not callable(found := self.find(name := str(named(written)))):
                raise InputError(f"{name} is a {type(found).__name__}, but expected a class or a function.")
        return found

    def find(self, name: str) -> Any:
        if name.isidentifier():
            spaces = [getattr(getattr(self.owner, "__init__", None), "__globals__", {})]
            spaces += (
                [vars(sys.modules[self.owner.__module__])] if self.owner.__module__ in sys.modules else []
            )
            spaces += [vars(pkgutil.resolve_name(space.format(self.lightning))) for space in _NAMESPACES]
            if found := [space[name] for space in spaces if callable(space.get(name))]:
                return found[0]
            raise InputError(f"there is no class '{name}'. Write its module too, as in my_layers.{name}.")
        path = _LIGHTNING.sub(self.lightning, name.replace(":", "."))
        module, _, last = path.rpartition(".")
        with modules.blaming(f"importing {module}"):
            holder = pkgutil.resolve_name(module)
            if not hasattr(holder, last):
                near = suggest(last, [key for key in vars(holder) if not key.startswith("_")])
                raise InputError(
                    f"{module} has no '{last}'. {near if near.startswith('Did') else ''}".strip()
                )
            return getattr(holder, last)

    def _call(self, target: Any, listed: list[Any], given: dict[str, Any], *, later: bool) -> Any:
        known, hints, built = _parameters(target), _hints(target), {}
        title = getattr(target, "__name__", str(target))
        for name, value in given.items():
            if known is None or name in known or "**" in known:
                with about(name):
                    built[name] = self.value(_keyed(value, hints.get(name)), hints.get(name, Any))
            elif value is not None:  # Null takes away what `base` gave to another class.
                raise SettingError(
                    (name,), f"{title} takes no such argument. {suggest(name, known)} To drop it, write null."
                )
        return partial(target, *listed, **built) if later or self.dry else target(*listed, **built)

    def _from_name(self, text: str, kinds: list[Any]) -> Any:
        """LightningCLI takes a bare name where the annotation asks for a class, a function or a layer."""
        import torch

        origins = [typing.get_origin(kind) or kind for kind in kinds]
        called = type in origins or collections.abc.Callable in origins
        layer = any(isinstance(kind, type) and issubclass(kind, torch.nn.Module) for kind in origins)
        if str in origins or not (called or layer) or not re.fullmatch(r"\w+(\.\w+)+|[A-Z]\w+", text):
            return text
        with suppress(InputError):
            if isinstance(found := self.find(text), type) and type not in origins:
                return self.make({"class_path": text}, typing.Union[tuple(kinds)])  # noqa: UP007
            return found
        return text


def _keyed(value: Any, wanted: Any) -> Any:
    """A study's keys are all text, and a schedule by epoch wants numbers."""
    if isinstance(value, Mapping) and typing.get_args(wanted)[:1] == (int,):
        return {int(key) if key.isdecimal() else key: inner for key, inner in value.items()}
    return value


def _parameters(target: Any) -> list[str] | None:
    """The names that it takes, with `**` for any other. None if it does not say."""
    try:
        listed = inspect.signature(target).parameters.values()
    except (TypeError, ValueError):
        return None
    return ["**" if p.kind == p.VAR_KEYWORD else p.name for p in listed if p.kind != p.VAR_POSITIONAL]


def _hints(target: Any) -> dict[str, Any]:
    """The annotations of its arguments, and of those that it may pass on to its base classes."""
    functions = (
        [vars(base).get("__init__") for base in target.__mro__] if isinstance(target, type) else [target]
    )
    hints = {}
    for function in reversed(functions):
        for name, written in getattr(function, "__annotations__", {}).items():
            with suppress(Exception):  # An annotation may name what only a type checker imports.
                holder = types.SimpleNamespace(__annotations__={name: written})
                hints.update(typing.get_type_hints(holder, inspect.unwrap(function).__globals__))
    return hints


def _branches(wanted: Any) -> list[Any]:
    if typing.get_origin(wanted) in (typing.Union, types.UnionType):
        return [kind for kind in typing.get_args(wanted) if kind is not types.NoneType]
    return [wanted]


def _is_container(kind: Any) -> bool:
    origin = typing.get_origin(kind)
    return (
        isinstance(origin, type)
        and issubclass(origin, collections.abc.Iterable)
        and bool(typing.get_args(kind))
    )


def _is_vague(wanted: Any) -> bool:
    return any(
        kind in (Any, object, list, tuple, typing.List)  # noqa: UP006
        or (_is_container(kind) and _is_vague(typing.get_args(kind)[-1]))
        for kind in _branches(wanted)
    )


def _is_data(kind: Any) -> bool:
    """Whether the annotation asks for mappings as they are written."""
    origin, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if getattr(origin, "__module__", "").startswith("omegaconf"):
        return True
    if isinstance(origin, type) and issubclass(origin, Mapping):
        return not inner or any(of in (Any, object, *_PLAIN) or _is_data(of) for of in _branches(inner[-1]))
    return _is_container(kind) and any(map(_is_data, _branches(inner[0])))


def _is_factory(target: Any, given: Mapping[str, Any], wanted: Any) -> bool:
    """Whether LightningCLI would give a callable that makes the object, as it does for an optimizer."""
    if not isinstance(target, type):
        return False
    for kind in _branches(wanted):
        if typing.get_origin(kind) is collections.abc.Callable and typing.get_args(kind):
            made = [
                of for of in _branches(typing.get_args(kind)[-1]) if isinstance(of, type) and of is not Any
            ]
            if any(of in target.__mro__ for of in made):
                return True
    first = next(iter(_parameters(target) or []), "")
    return first in ("params", "optimizer") and first not in given
