"""Parquet and Arrow, as Hugging Face's `datasets` saves them: a row is what a line of JSONL is."""

import json
from collections.abc import Iterator
from typing import Any

from ablate.ner.corpus.formats.objects.records import Record
from ablate.ner.corpus.source import Source

SUFFIXES = (".parquet", ".arrow")


def records(source: Source) -> Iterator[Record]:
    try:
        import pyarrow as pa
        from pyarrow import ipc, parquet
    except ImportError:
        raise source.fault(None, "reading it needs the `parquet` extra: pip install pyarrow") from None
    with source.binary() as stream:
        magic = stream.read(6)
        stream.seek(0)
        try:
            if magic.startswith(b"PAR1"):
                file = parquet.ParquetFile(stream)
                schema, batches = file.schema_arrow, file.iter_batches(1000, use_threads=False)
            elif magic == b"ARROW1":
                file = ipc.open_file(stream)
                schema, batches = file.schema, map(file.get_batch, range(file.num_record_batches))
            else:
                batches = ipc.open_stream(stream)
                schema = batches.schema
            # Stated `labels` take the place of the file's own names.
            described = b"{}" if source.labels else (schema.metadata or {}).get(b"huggingface", b"{}")
            features = json.loads(described).get("info", {}).get("features")
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield _decoded(row, features, number)
        except (pa.ArrowException, OSError, ValueError):
            raise source.fault(
                None, "this Parquet or Arrow file is truncated or invalid. Save it again."
            ) from None


def _decoded(value: Any, feature: Any, row: int) -> Any:
    """With each ClassLabel's name in place of its number. `feature` describes `value`."""
    feature = feature[0] if isinstance(feature, list) and feature else feature
    while isinstance(feature, dict) and "_type" in feature and "feature" in feature:
        feature = feature["feature"]
    feature = feature if isinstance(feature, dict) else {}
    if isinstance(value, list):
        return [_decoded(item, feature, row) for item in value]
    if isinstance(value, dict):
        record = Record(
            (key.strip().lower(), _decoded(item, feature.get(key), row)) for key, item in value.items()
        )
        record.line = row
        # Before version 4, `datasets` kept a sequence of objects as an object of lists.
        if "start" in record and all(isinstance(item, list) for item in record.values()):
            return [
                _decoded(dict(zip(record, each, strict=True)), None, row)
                for each in zip(*record.values(), strict=True)
            ]
        return record
    names = feature.get("names") or []
    return names[value] if type(value) is int and 0 <= value < len(names) else value
