"""How a layer declares itself.

A layer's file imports torch only inside the function that defines its module. So plans and reports, which
need the declaration alone, start without torch.
"""

import copyreg
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

LAYERS: dict[str, dict[str, "Layer"]] = defaultdict(dict)
"""By part, and then by name."""


@dataclass
class Layer:
    """Decorates a function that gives the class of a module, whose one argument is the `Stack` below it."""

    part: str
    name: str
    """The value of `PART.layer` that chooses it."""
    label: str | None
    """Its name in tables, if it has one."""
    uses: Collection[str] = ()
    """The paths of the settings that it reads. The others stay out of a run's id."""
    switches: Mapping[str, str] = field(default_factory=dict)
    """Settings of its part that tables name when they are on, and by what."""
    activation: str | None = None
    """A graph layer's default for `graph.activation`."""
    check: Callable[[Any], None] | None = None
    """Raises ValueError if a graph layer cannot take these `graph` settings."""

    def __call__(self, define: Callable[[], type]) -> Callable[[], type]:
        self.define, LAYERS[self.part][self.name] = define, self
        return define

    @cached_property
    def module(self) -> Any:
        cls: Any = self.define()
        # Pickle cannot find a class that a function defines.
        copyreg.pickle(cls, lambda made: (_blank, (self.part, self.name), made.__getstate__()))
        return cls


def named(part: str, name: str) -> Layer:
    """A built-in layer, or a user's own `module:Class`."""
    if ":" not in name:
        return LAYERS[part][name]
    uses = {f"{part}.options", "decoder.scheme"} if part == "decoder" else {f"{part}.options"}
    return Layer(part, name, name.rpartition(":")[2], uses)


def _blank(part: str, name: str) -> Any:
    return object.__new__(LAYERS[part][name].module)
