"""Which components a variant's row ticks. A searched variant is made of what its winners are."""

from collections import defaultdict
from collections.abc import Sequence

from ablate.report import wording
from ablate.report.wording import TICK
from ablate.store.manifest import Dataset, Manifest

MAX_TICKS = 8
"""More columns of them would push the scores off the page."""
PARTLY = f"({TICK})"


class Ticks:
    def __init__(self, manifest: Manifest, datasets: Sequence[Dataset]) -> None:
        names, winners = {dataset.name for dataset in datasets}, defaultdict(list)
        for search in manifest.searches:
            if search.dataset in names and search.components is not None:
                winners[search.variant].append(search.components)
        self.marks: dict[str, dict[str, str]] = {}
        """By variant and component."""
        holders = defaultdict(list)
        for variant in manifest.variants:
            forms = winners[variant.name] or [variant.components]
            marks = self.marks[variant.name] = {
                part: TICK if all(part in other for other in forms) else PARTLY
                for form in forms
                for part in form
            }
            for part in marks:
                holders[part].append(marks)
        self.shared = [part for part in holders if all(m.get(part) == TICK for m in self.marks.values())]
        self.telling = [
            part
            for part, found in holders.items()
            # A baseline that is nothing but its one component needs no column to say so.
            if part not in self.shared and (len(found) > 1 or found[0] != {part: TICK})
        ]
        self.columns = self.telling if len(self.telling) <= MAX_TICKS else []

    def cells(self, variant: str) -> list[str]:
        return [self.marks[variant].get(part, "") for part in self.columns]

    def in_words(self, variant: str) -> str:
        marks = self.marks[variant].items()
        return ", ".join(part if mark == TICK else f"{part} (in some winners)" for part, mark in marks)

    def notes(self) -> list[str]:
        if len(self.telling) > MAX_TICKS:
            return ["There are too many components for a column each; the table of variants lists them."]
        notes = [f"Every variant has {wording.listing(self.shared)}."] if self.columns and self.shared else []
        if any(PARTLY in self.cells(variant) for variant in self.marks):
            notes.append(f"{PARTLY} The search chose it on some datasets or folds, and not on others.")
        return notes
