"""Nested settings, addressed by dotted paths such as `train.lr`.

The value of an argument of a user's class (`options.NAME`, `data.NAME`, `graph.options.NAME`) is the user's
data. There a key with a dot is one key, and an empty mapping is a value.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

Steps = tuple[str, ...]


def flatten(settings: Mapping[str, Any], _at: Steps = ()) -> dict[str, Any]:
    """Values by path. Keys that no path can spell stay in a mapping, under the path of what holds them."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if _in_argument(_at) and "." in str(key):
            flat.setdefault(".".join(_at), {})[key] = value
            continue
        steps = (*_at, *str(key).split("."))
        if isinstance(value, Mapping) and (value or not _in_argument(steps)):
            flat.update(flatten(value, steps))
        else:
            flat[".".join(steps)] = value
    return flat


def empty(settings: Mapping[str, Any]) -> list[str]:
    """The paths at which an argument holds an empty mapping."""
    return [path for path, value in flatten(settings).items() if value == {}]


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Lay each over those before it, key by key. Outside an argument's value, a dotted key is a path."""
    merged: dict[str, Any] = {}
    for layer in layers:
        _lay(merged, layer, ())
    return merged


def _lay(below: dict[str, Any], layer: Mapping[str, Any], at: Steps) -> None:
    earlier = [key for key in below if "." in str(key)]
    for path, value in layer.items():
        key, *rest = [path] if _in_argument(at) else path.split(".")
        for step in reversed(rest):
            value = {step: value}
        if key not in below and list(dotted := _respelt(key, value, earlier)) != [key]:
            _lay(below, dotted, at)
        elif _names_items(value, below.get(key)):
            items = {str(index): deepcopy(item) for index, item in enumerate(below[key])}
            _lay(items, value, (*at, key))
            below[key] = list(items.values())
        elif isinstance(value, Mapping):
            if not isinstance(below.get(key), dict):
                below[key] = {}
            _lay(below[key], value, (*at, key))
        else:
            below[key] = value


def _names_items(value: Any, below: Any) -> bool:
    """Whether a path leads into a list, as `trainer.callbacks.0.init_args.patience` does."""
    if not (value and isinstance(value, Mapping) and isinstance(below, list)):
        return False
    return value.keys() <= set(map(str, range(len(below))))


def _respelt(key: str, value: Any, dotted: list[str]) -> dict[str, Any]:
    """`{key: value}`, with each part that spells a `dotted` key under that key: a path can reach it."""
    if not (value and isinstance(value, Mapping) and any(name.startswith(f"{key}.") for name in dotted)):
        return {key: value}
    spelt: dict[str, Any] = {}
    for step, inner in value.items():
        for name, part in _respelt(f"{key}.{step}", inner, dotted).items():
            if name in dotted:
                spelt[name] = part
            else:
                spelt.setdefault(key, {})[step] = part
    return spelt


def _in_argument(steps: Steps) -> bool:
    """Whether these steps lead to an argument's value, or into it."""
    return (len(steps) > 1 and steps[0] in ("options", "data")) or (len(steps) > 2 and steps[1] == "options")
