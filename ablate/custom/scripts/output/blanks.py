"""Tell the blanks of a sparse log from those of a diverged run: JavaScript, pandas and R write NaN so."""

from dataclasses import dataclass, field


@dataclass
class Blanks:
    """Where one name was `null`, `NA` or an empty cell."""

    trailing: int = 0
    """The blanks since its last value."""
    values: int = 0
    gaps: set[int] = field(default_factory=set)
    """How many blanks stood between two of its values or, until it has two, before the first."""
    beside: frozenset[str] = frozenset()
    """What was blank beside its last value."""

    def add_value(self, blank: frozenset[str]) -> None:
        self.values += 1
        if self.values == 2:
            self.gaps.clear()
        self.gaps.add(self.trailing)
        self.trailing, self.beside = 0, blank

    def add_blank(self, filled: frozenset[str]) -> None:
        """A row that fills what the name's own rows leave blank is of another kind, as a training step is."""
        self.trailing += self.beside.isdisjoint(filled)

    @property
    def overdue(self) -> bool:
        """Its values came at regular intervals, and the next one was due."""
        return len(self.gaps) == 1 and self.trailing > max(self.gaps)
