"""How numbers and lists are written, the same in every table and sentence."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ablate.store.manifest import Manifest
from ablate.store.results import Metric

NOTHING = "–"
DRAWN = 4
"""Significant digits of a setting that a sampler drew."""
TICK = "✓"
SURVIVORS = "§"
SURVIVORS_NOTE = (
    f"{SURVIVORS} Some runs failed. The result uses only the seeds that finished, and may be biased."
)
UNFINISHED = "*"
UNFINISHED_NOTE = f"{UNFINISHED} Some runs are unfinished, and are left out."
MARKS = {"better": "▲", "worse": "▼", "equivalent": "≈", "no-gain": "≤", "no-loss": "≥", "inconclusive": "○"}
_OPEN, _CLOSE = "\N{FIRST STRONG ISOLATE}", "\N{POP DIRECTIONAL ISOLATE}"


@dataclass(frozen=True)
class Scale:
    """Writes one metric's values, all with the same number of decimals."""

    name: str
    decimals: int = 2

    @classmethod
    def of(cls, metric: Metric, values: Iterable[float] = ()) -> "Scale":
        if metric.formula == "f1":
            return cls("F1" if metric.name == "f1" else metric.name)
        # Four significant digits of the smallest value suit both a loss of 0.01 and an accuracy of 97.
        found = [value for value in values if value and math.isfinite(value)]
        decimals = 3 - math.floor(math.log10(min(map(abs, found), default=10)))
        # Scores that lie close together need two digits of their range.
        if spread := max(found, default=0) - min(found, default=0):
            decimals = max(decimals, min(1 - math.floor(math.log10(spread)), decimals + 4))
        return cls(metric.name, min(max(decimals, 0), 10))

    def plain(self, value: float | None) -> str:
        return NOTHING if value is None else f"{value:z.{self.decimals}f}".replace("-", "−")

    def signed(self, value: float | None) -> str:
        return NOTHING if value is None else f"{value:+z.{self.decimals}f}".replace("-", "−")

    def interval(self, low: float | None, high: float | None) -> str:
        return NOTHING if low is None else f"{self.signed(low)} to {self.signed(high)}"

    def verdict(self, name: str) -> str:
        """A verdict's word. Beside a metric that is a loss, `no-loss` would seem to speak of that."""
        return "non-inferior" if name == "no-loss" and "loss" in self.name.lower() else name

    def spread(self, values: Sequence[float]) -> str:
        """The mean and, with several values, their sample standard deviation."""
        if len(values) < 2:
            return self.plain(values[0] if values else None)
        mean = fmean(values)
        deviation = math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))
        return f"{self.plain(mean)} ± {self.plain(deviation)}"


def named(label: str) -> str:
    """A variant's label in a sentence, a caption or a note. Each format sets it off in its own way."""
    return _OPEN + re.sub(f"[{_OPEN}{_CLOSE}]", "", label) + _CLOSE


def split_names(text: str) -> list[str]:
    """The pieces of a text. Every second one was `named`."""
    return re.split(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}", text)


def quoted(text: str) -> str:
    """For plain text: the names stand in quotation marks."""
    return "".join(f"“{piece}”" if index % 2 else piece for index, piece in enumerate(split_names(text)))


def on(where: str, manifest: Manifest) -> str:
    """' on ncbi-disease'. Nothing for the one dataset of a script or a table of runs that names none."""
    return "" if len(manifest.datasets) == 1 and where in ("data", "all runs") else f" on {where}"


def opening(where: str, manifest: Manifest, sentence: str) -> str:
    """'On ncbi-disease, ' before the sentence, where `on` names the dataset."""
    return f"On {where}, {sentence}" if on(where, manifest) else capital(sentence)


def flags(failed: object, partial: object) -> str:
    """The mark of a figure that rests on fewer runs than are due."""
    return SURVIVORS if failed else UNFINISHED if partial else ""


def flag_notes(texts: Iterable[str]) -> list[str]:
    """What the `flags` among these marks mean."""
    used = set("".join(texts))
    return [note for note in (SURVIVORS_NOTE, UNFINISHED_NOTE) if note[0] in used]


def flagged(text: str, failed: object) -> str:
    """`text`, with the mark of `SURVIVORS_NOTE` if any runs behind it failed."""
    return f"{text} {SURVIVORS}" if failed else text


def p_value(p: float | None) -> str:
    if p is None:
        return NOTHING
    if 0.0495 <= p < 0.05:  # Rounded to 0.050, it would seem to contradict its verdict.
        return "< 0.05"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    text = p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def size(number: float | None) -> str:
    if number is None:
        return NOTHING
    for limit, suffix in ((1e9, "B"), (1e6, "M")):
        if number >= limit * 0.9995:
            return f"{number / limit:.2f}{suffix}"
    return f"{number / 1e3:.0f}k" if number >= 1e4 else f"{number:,.0f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 100:
        return "< 1 s" if seconds < 1 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def setting(value: Any, digits: int = 15) -> str:
    """As a study file would hold it, but with no path of the machine."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list):
        return f"[{', '.join(map(setting, value))}]"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return re.sub(r"^(\w+:)?(?:~?/|[A-Za-z]:\\)(?:.*[/\\](?=.))?", r"\1", str(value))


def point(settings: dict[str, Any]) -> str:
    return ", ".join(f"{path} = {setting(value, DRAWN)}" for path, value in settings.items())


def count(number: int, noun: str) -> str:
    """'1 seed', '3 blocks of 10 sentences'."""
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    head, of, rest = noun.partition(" of ")
    return f"{head}{'es' if head.endswith(('s', 'ch')) else 's'}{of}{rest}"


def listing(items: Iterable[str], most: int = 8, comma: str = ", ") -> str:
    """'a, b and c', cut short with a count of the rest."""
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    last = " and " if comma == ", " else comma
    return comma.join(words[:-1]) + last + words[-1] if len(words) > 1 else "".join(words)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
