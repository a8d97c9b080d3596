"""Which column holds the entity tags. Where several could, and they differ, the table is refused."""

import logging
import re
from collections import Counter

from ablate.errors import InputError
from ablate.ner.corpus.formats.tables.layout import (
    Layout,
    Row,
    Want,
    are_chunks,
    are_entity_tags,
    are_tags,
    cells_of,
    is_count,
    is_nersuite,
    is_stored,
    values_of,
)
from ablate.ner.corpus.source import Source, shown
from ablate.ner.corpus.tagged import INTEGER, is_tag

_CONFIDENCE = re.compile(r"-?\d*[.,]?\d+(?:[eE][-+]?\d+)?")

log = logging.getLogger(__name__)


def find_tags(layout: Layout, full: list[Row], source: Source, want: Want) -> int:
    """The one column that can hold the tags. Of gold and predicted tags, the predicted come last."""
    last = layout.width - 1
    if not full or (want == "predicted" and last == 0):
        return last
    columns = {at: Counter(cells_of(full, at)) for at in range(layout.width) if at != layout.token}
    values = {at: set(counts) for at, counts in columns.items()}
    if want != "corpus" and not source.labels and any(are_tags(values_of(full, at)) for at in range(last)):
        values = {at: cells for at, cells in values.items() if not all(map(_CONFIDENCE.fullmatch, cells))}
        if not values and want == "predicted":
            return layout.token
    if not any(at > layout.token or are_tags(values[at]) for at in values):
        raise source.layout_fault(
            full[0][0],
            f"found {shown(full[0][1][last])} and no tag after it. Give each token a line, then a tab "
            "and its tag; or name the file's `format`.",
        )
    last = max(at for at in values if at > layout.token or are_tags(values[at]))
    others = [at for at in values if at != last and are_entity_tags(values[at], values[last])]
    if want == "predicted" and not (others and are_chunks(values[last])):
        return last
    if is_nersuite(full) and not are_entity_tags(values[last]):
        return 0
    tokens = values_of(full, layout.token)
    if are_tags(tokens) and tokens != {"O"}:
        raise source.layout_fault(full[0][0], "found tags where the tokens should be.", last, layout.token)
    if all(map(is_count, tokens)) and len(full) > 2 and others and not are_tags(values[last]):
        raise source.layout_fault(full[0][0], "found numbers where the tokens should be.", last, others[0])
    if want == "gold" and is_stored(source) and last == 2:
        return 1
    if want == "gold" and others in ([last - 1], [0]) and not are_chunks(values[last]):
        if are_tags(values[last]) and cells_of(full, others[0]) != cells_of(full, last):
            log.info(
                "%s: column %d is read as gold, and column %d is not read.",
                source.path,
                others[0] + 1,
                last + 1,
            )
        return others[0]
    numbered = source.labels and all(map(INTEGER.fullmatch, values[last]))
    if numbered:
        names = set(map(str, range(len(source.labels or ()))))
        others += [
            at for at in values if at > layout.token and values[at] <= names and _usual(columns[at]) == "0"
        ]
    elif not are_entity_tags(values[last]):
        if others and "O" not in values[last] and not all(map(is_tag, values[last])):
            # The last column is a note, such as a confidence. Columns of O alone may fill the table up.
            filled = [at for at in others if values[at] != {"O"}]
            return settle(layout, (filled or others)[-1], others, full)
        # Phrase chunks or bare type names, beside a column that may hold bare type names too.
        others += [at for at in values if _usual(columns[at]) == "O" and not are_chunks(values[at])]
        if are_chunks(values[last]) and others:
            raise _rivalry(source, full[0][0], layout.token, others[-1], last)
    return settle(layout, last, others, full)


def _usual(counts: Counter[str]) -> str:
    return counts.most_common(1)[0][0]


def settle(layout: Layout, tag: int, others: list[int], full: list[Row]) -> int:
    """Take `tag`, if none of the `others` that could be the tag says something else."""
    others = sorted(set(others) - {tag})
    layout.idle = tuple(at for at in others if values_of(full, at) in ({"O"}, {"0"}))
    layout.twins = tuple(at for at in others if at not in layout.idle)
    return tag


def check_rivals(layout: Layout, row: Row, source: Source) -> None:
    number, cells = row
    assert layout.tag is not None
    for at in layout.twins + layout.idle:
        cell = cells[at].strip()
        if cell != cells[layout.tag].strip() and not (at in layout.idle and cell in ("O", "0", "")):
            raise _rivalry(source, number, layout.token, at, layout.tag)


def _rivalry(source: Source, line: int, token: int, one: int, other: int) -> InputError:
    first, second = sorted((one, other))
    problem = f"columns {first + 1} and {second + 1} could each hold the entity tags, and they differ."
    return source.layout_fault(line, problem, token, one)
