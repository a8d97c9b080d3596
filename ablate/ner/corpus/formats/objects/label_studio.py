"""Label Studio's two exports: JSON, with a task's `data` and `annotations`, and the flat JSON-MIN."""

from collections.abc import Iterator
from typing import Any, TypeGuard

from ablate.ner.corpus.formats.objects.records import Record, children, whole_number
from ablate.ner.corpus.offsets import Mention, Text, documents
from ablate.ner.corpus.sentence import Corpus
from ablate.ner.corpus.source import Source, shown

_OTHERS = "further annotations of a task skipped"
_OWN_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def wrote(record: Record) -> bool:
    flat = {"annotation_id", "lead_time"} <= record.keys() or bool(_flat_values(record))
    return flat or (isinstance(record.get("data"), Record) and not record.keys() & {"text", "tokens"})


def parts(records: Iterator[Record], source: Source) -> Iterator[Corpus]:
    return documents(source, _texts(records, source))


def _texts(records: Iterator[Record], source: Source) -> Iterator[Text]:
    seen = set()
    for task in records:
        full = isinstance(task.get("data"), Record)
        values = [] if not source.labelled else _values(task, source) if full else _flat_values(task)
        if values is None or (source.labelled and not full and not values and not task.get("annotation_id")):
            # Nobody said that it has no mention.
            source.repairs["tasks without an annotation skipped"] += 1
            continue
        mentions = [mention for value in values for mention in _mentions(value, source)]
        text = _text(task["data"] if full else task, mentions, source)
        # JSON-MIN repeats a task for each of its annotations.
        if task.get("id") is not None and (str(task["id"]), text) in seen:
            source.repairs[_OTHERS] += 1
            continue
        seen.add((str(task.get("id")), text))
        yield Text(task.get("id"), text, mentions)


def _values(task: Record, source: Source) -> list[Record] | None:
    """The spans of the annotation marked as ground truth, or else of the first."""
    key = "completions" if "completions" in task else "annotations"
    if source.predicted and any(isinstance(item, Record) for item in task.get("predictions") or []):
        key = "predictions"
    done = [item for item in children(task, key, source) if not item.get("was_cancelled")]
    if not done:
        return None
    source.repairs[_OTHERS] += len(done) - 1
    results = children(max(done, key=lambda item: bool(item.get("ground_truth"))), "result", source)
    values = [value for result in results if _is_span(value := result.get("value"))]
    source.repairs["relations, choices and other results skipped"] += len(results) - len(values)
    return values


def _flat_values(task: Record) -> list[Record]:
    """JSON-MIN keeps spans under the name that the project gave to its labels."""
    return [item for value in task.values() if isinstance(value, list) for item in value if _is_span(item)]


def _is_span(value: Any) -> TypeGuard[Record]:
    return isinstance(value, Record) and "start" in value and isinstance(value.get("labels"), list)


def _mentions(value: Record, source: Source) -> Iterator[Mention]:
    start, end = whole_number(value["start"]), whole_number(value.get("end"))
    if start is None or end is None:
        raise source.fault(
            value.line, f"found {shown(value)}, but `start` and `end` should count characters."
        )
    source.repairs["annotations with no type or no text skipped"] += not value["labels"]
    # Label Studio writes a line end in a span's text as a backslash and an n.
    stated = value["text"].replace("\\n", " ") if isinstance(value.get("text"), str) else None
    for label in value["labels"]:
        yield Mention([(start, end)], str(label), value.line, stated)


def _text(data: Record, mentions: list[Mention], source: Source) -> str:
    """The project names the key. Of several, it is the one that holds the mentions, or else the longest."""
    texts = {key: value for key, value in data.items() if isinstance(value, str) and key not in _OWN_KEYS}
    if not texts:
        raise source.fault(data.line, f"found no text among {shown(list(data))}. Export the tasks' data too.")

    def merit(key: str) -> tuple[int, bool, int]:
        return sum(texts[key][slice(*m.cover)] == m.text for m in mentions), key == "text", len(texts[key])

    return texts[max(texts, key=merit)]
