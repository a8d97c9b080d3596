"""Nested settings, addressed by dotted paths such as `train.lr`."""

from collections.abc import Mapping
from typing import Any


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat.update({f"{key}.{path}": leaf for path, leaf in flatten(value).items()})
        else:
            flat[key] = value
    return flat


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Lay each over those before it, key by key. A dotted key means the same as nested ones."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for path, value in layer.items():
            key, _, rest = path.partition(".")
            if rest:
                value = {rest: value}
            if isinstance(value, Mapping):
                below = merged.get(key)
                value = merge(below if isinstance(below, Mapping) else {}, value)
            merged[key] = value
    return merged
