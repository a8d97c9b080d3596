"""What a variant searches: its settings, their values, and the conditions under which each is drawn."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ablate.errors import Place, SettingError, suggest
from ablate.store.manifest import Point
from ablate.study import paths
from ablate.study.file.search_spec import ChoiceList, Range
from ablate.study.task import Resolved

if TYPE_CHECKING:
    from ablate.study.design import Design

Values = list[Any] | Range
Space = dict[str, Values]
Conditions = dict[str, dict[str, list[Any]]]
"""For a conditional setting, the searched ones that it depends on, and the values that each must have."""


def samples(values: Values) -> list[Any]:
    """The values that are checked before a search: all choices, or a range's ends and its first step."""
    if not isinstance(values, Range):
        return values
    step = [values.low + values.step] if values.step and values.low + values.step < values.high else []
    return [values.low, *step, values.high]


def parents_first(settings: list[str], conditions: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Each setting after those that it depends on, and near them. Raises SettingError for a cycle."""
    order: dict[str, None] = {}

    def visit(path: str, chain: list[str]) -> None:
        if path in chain:
            cycle = " -> ".join([*chain[chain.index(path) :], path])
            raise SettingError((path, "when"), f"the conditions form a cycle: {cycle}. Remove one.")
        if path in settings and path not in order:
            for parent in sorted(conditions.get(path, {})):
                visit(parent, [*chain, path])
            order[path] = None

    for path in [*sorted(conditions), *settings]:
        visit(path, [])
    return list(order)


class VariantSpace:
    """The study's space and the variant's own, less what the variant states, or never uses."""

    def __init__(self, design: "Design", variant: str) -> None:
        self.design, self.variant, self.study = design, variant, design.study
        self.own, self.search = design.study.variants[variant], design.spec.search
        self.values: Space = {}
        self.conditions: Conditions = {}
        if self.own.space and not self.search:
            raise self.study.fault(("variants", variant, "space"), "the study has no `search:`. Add one.")
        if self.search and not design.untuned[variant].external:
            stated = paths.flatten(self.own.settings)
            self._narrow({path: entry for path, entry in self.search.space.items() if path not in stated})

    def _narrow(self, shared: dict[str, list[Any] | Range | ChoiceList]) -> None:
        with self.study.locating("search", "space"):
            self._check(shared)
            shared = {path: entry for path, entry in shared.items() if not self._preset(path, _values(entry))}
        with self.study.locating("variants", self.variant, "space"):
            self._check(self.own.space)
        self.entries = shared | self.own.space
        space = {path: _values(entry) for path, entry in self.entries.items()}
        stated = {path: when for path, entry in self.entries.items() if (when := getattr(entry, "when", {}))}
        # One setting may bring another into use, as `graph.layer: gat` does the heads.
        reach = [self._resolve({path: value}) for path, values in space.items() for value in samples(values)]
        for path, when in stated.items():
            with suppress(SettingError):
                met = {parent: wanted[0] for parent, wanted in when.items() if parent in space}
                reach.append(self._resolve(met | {path: samples(space[path])[0]}))
        try:
            order = parents_first(list(space), stated)
        except SettingError as error:
            raise self.study.fault((*self._place(str(error.place[0])), "when"), error.problem) from None
        kept: Space = {}
        for path in order:
            with self.study.locating(*self._place(path), "when"):
                when = self._conditions(stated.get(path, {}), kept, reach)
            if when is not None and any(self.design.task.uses(found, path) for found in reach):
                kept[path] = space[path]
                self.conditions |= {path: when} if when else {}
            elif path in self.own.space:
                why = "never meets this setting's `when`" if when is None else "does not use this setting"
                raise self.study.fault(self._place(path), f"'{self.variant}' {why}. Remove it.")
        self.values = {path: values for path, values in space.items() if path in kept}

    def _conditions(
        self, stated: dict[str, list[Any]], kept: Space, reach: list[Resolved]
    ) -> dict[str, list[Any]] | None:
        """Those on searched settings, in their own spelling. None if the variant never meets them all."""
        found, possible = {}, True
        for parent, wanted in stated.items():
            if parent in self.entries:
                found[parent] = self._choices(parent, wanted)
                possible &= parent in kept and bool(found[parent])
            else:
                possible &= self._fixed(parent, wanted, reach)
        return found if possible else None

    def _choices(self, parent: str, wanted: list[Any]) -> list[Any]:
        values = _values(self.entries[parent])
        if _continuous(values):
            raise SettingError(
                (parent,), "a condition must be on a setting with choices, integers or a `step`."
            )
        found = []
        for value in wanted:
            if isinstance(values, Range):
                matches = [value] if _on_grid(values, value) else []
            else:
                meant = self._as_resolved(parent, value)
                matches = [choice for choice in values if self._as_resolved(parent, choice) == meant]
            # A variant's own choices may be fewer than those that a shared condition was written for.
            if not matches and parent not in self.own.space:
                raise SettingError((parent,), f"the search never draws {value!r}. Name one of its values.")
            found += matches
        return list(dict.fromkeys(found))

    def _fixed(self, parent: str, wanted: list[Any], reach: list[Resolved]) -> bool:
        design = self.design
        forms = [paths.flatten(found.settings) for found in (design.untuned[self.variant], *reach)]
        meant = [self._as_resolved(parent, value) for value in wanted]
        met = {form[parent] in meant for form in forms if parent in form}
        if len(met) > 1:
            raise SettingError(
                (parent,), "this is derived from a searched setting. Put the condition on that one."
            )
        known = {path for found in design.untuned.values() for path in paths.flatten(found.settings)}
        known |= {path for other in self.study.variants.values() for path in other.space}
        if not met and parent not in known:
            raise SettingError((parent,), f"no variant has this setting. {suggest(parent, sorted(known))}")
        return met == {True}

    def _as_resolved(self, path: str, value: Any) -> Any:
        """`gat` for `GAT`. Raises SettingError for an unknown key, or a value that it does not take."""
        return paths.flatten(self._resolve({path: value}).settings).get(path, value)

    def _resolve(self, point: Point) -> Resolved:
        return self.design.resolve(self.variant, point)

    def _place(self, path: str) -> Place:
        return (*(("variants", self.variant) if path in self.own.space else ("search",)), "space", path)

    def _check(self, entries: dict[str, list[Any] | Range | ChoiceList]) -> None:
        assert self.search
        for path, entry in entries.items():
            values = _values(entry)
            for value in samples(values):
                self._resolve({path: value})
            if self.search.sampler == "grid" and _continuous(values):
                raise SettingError((path,), "a grid needs choices, integers or a `step`.")
            if isinstance(values, list) and len(set(values)) < len(values):
                raise SettingError((path,), "two of these choices are equal. Remove one.")

    def _preset(self, path: str, values: Values) -> bool:
        """Whether the variant's model states this setting, so that a value in `base` would not reach it."""
        task, base = self.design.task, self.design.spec.base
        return any(
            task.resolve(self.variant, paths.merge(base, {path: value}), self.own.settings).settings
            != self._resolve({path: value}).settings
            for value in samples(values)
        )


def _values(entry: list[Any] | Range | ChoiceList) -> Values:
    return entry.values if isinstance(entry, ChoiceList) else entry


def _continuous(values: Values) -> bool:
    return isinstance(values, Range) and not values.step and float in (type(values.low), type(values.high))


def _on_grid(values: Range, value: Any) -> bool:
    if type(value) not in (int, float) or not values.low <= value <= values.high:
        return False
    return (Decimal(str(value)) - Decimal(str(values.low))) % Decimal(str(values.step or 1)) == 0
