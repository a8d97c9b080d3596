"""A study's `tables`: what each shows, and the name of its file."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ablate.errors import SettingError, suggest
from ablate.study.file.schema import AnyCase, Listed, Schema, Text

_OURS = re.compile(r"overview|pooled|data|variants|settings|(factor|sweep)-.+-.+")
_BY_DATASET = "ablation differences effects metrics published breakdown errors search importances transfer"
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
"""Windows has no files of these names."""
Names = Annotated[list[Text], Listed, AfterValidator(lambda names: list(dict.fromkeys(names)))]


class TableSpec(Schema):
    columns: Names = Field([])
    """The scores under each dataset: the study's metric, its `metrics`, or the task's own, as `precision`."""
    average: bool | None = None
    """The mean over datasets. By default there is one where there are several corpora."""
    notes: Annotated[Literal["short", "full", "none"], AnyCase] = "short"
    """`full` adds the test's name and every SD. `none` keeps only the caveats."""
    variants: Names = Field([])
    """The rows, in order. By default, all."""
    datasets: Names = Field([])
    """The groups of columns, in order. By default, all."""
    caption: Text = ""
    """Replaces the default caption. It is plain text."""


def _file_names(tables: Any) -> Any:
    if not isinstance(tables, dict):
        return tables
    seen = set()
    for key in map(str, tables):
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", key) or _DEVICES.fullmatch(key.lower()):
            raise ValueError(f"{key!r} cannot name a file. Use up to 80 ASCII letters, digits, - and _.")
        if _OURS.fullmatch(key.lower()) or key.lower() in seen:
            raise ValueError(f"the report has another table named '{key.lower()}'. Rename yours.")
        seen.add(key.lower())
    return {str(key): {} if entry is None else entry for key, entry in tables.items()}


Tables = Annotated[dict[str, TableSpec], Field(max_length=100), BeforeValidator(_file_names)]


def check_names(tables: Mapping[str, TableSpec], field: str, known: Collection[str]) -> None:
    """Raise SettingError if a table's `variants`, `datasets` or `columns` has one that is not `known`."""
    for key, table in tables.items():
        for name in getattr(table, field):
            if name not in known:
                fix = suggest(name, known) + " Or add it to `metrics`." * (field == "columns")
                raise SettingError(("tables", key, field), f"the study has no {field[:-1]} '{name}'. {fix}")
        for dataset in known if field == "datasets" else ():
            stem = "-".join(re.findall("[a-z0-9]+", dataset.lower()))
            if key.lower() in (f"{kind}-{stem}" for kind in _BY_DATASET.split()):
                raise SettingError(
                    ("tables", key), "the report has another table of this name. Rename yours."
                )
