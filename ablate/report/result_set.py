"""All that a report is made from, as one plain value. `results.json.gz` is this value."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from ablate.errors import InputError
from ablate.store.files import FORMAT
from ablate.store.manifest import Manifest
from ablate.store.results import Counts, Epoch, Scores, Speed
from ablate.study.file.spec import FurtherMetric, Published

FILE = "results.json.gz"
MAX_BYTES = 500_000_000
"""Unpacked. A thousand runs with 10,000 examples each take about half of it."""


def file_of(path: Path) -> Path:
    """The results of a report, which is named by its folder or by that file."""
    file = path / FILE if path.is_dir() else path
    if not file.exists():
        raise InputError(f"There is no {file}. Give the folder of a report that has one.")
    return file


class ExtraScore(BaseModel):
    """One run's further metric on one split."""

    value: float
    formula: Literal["f1", "macro_f1", "mean", "none"] = "none"
    counts: list[Counts] = []
    """A row per document, as `stats.from_counts` takes it. For `macro_f1`, three for each of `types`."""
    types: list[str] = []


class RunRecord(BaseModel):
    """What became of one use of a run. Only one that is `done` has scores."""

    state: Literal["done", "failed", "wrong", "unfinished", "pruned"] = "done"
    reason: str = ""
    """Why it failed, or is wrong."""
    damaged: str = ""
    """The name of a file of it that is not whole, though its scores are."""
    dev: Scores | None = None
    """It has counts only where a report tests on dev."""
    test: Scores | None = None
    also_test: dict[str, Scores] = {}
    measures: dict[str, dict[str, ExtraScore]] = {}
    """By split and name: the further metrics that have counts. Every metric's value is in `Scores.values`."""
    curve: list[Epoch] = []
    epochs: int = 0
    best_epoch: int = 0
    parameters: int | None = None
    warnings: list[str] = []
    seconds: float | None = None
    speed: Speed | None = None
    device: str = ""
    hardware: str = ""
    threads: int = 1
    versions: dict[str, str] = {}


class ResultSet(BaseModel):
    """It holds no text of a corpus, and no path of a machine."""

    manifest: Manifest
    runs: list[RunRecord]
    """One for each of the manifest's `uses`, in their order."""
    task: str | None = None
    """Whose columns and sections the report has."""
    imported: bool = False
    """From a table of runs that were trained elsewhere. Its scores are in `test`, whatever their split."""
    margin: float | None = Field(None, gt=0, allow_inf_nan=False)
    metrics: list[FurtherMetric] = []
    tables: dict[str, Any] = {}
    """As the study states them."""
    published: list[Published] | None = None
    """None where none were asked for."""
    doubts: list[str] = []
    """Sentences that open the Warnings."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        manifest = self.manifest
        variants, datasets = ({own.name for own in part} for part in (manifest.variants, manifest.datasets))
        if len(self.runs) != len(manifest.uses):
            raise ValueError("it needs one run for each use")
        if not variants.issuperset(other for variant in manifest.variants for other in variant.against):
            raise ValueError("a variant is tested against one that it does not list")
        for ref, run in zip(manifest.uses, self.runs, strict=True):
            if ref.variant not in variants or ref.dataset not in datasets:
                raise ValueError(f"the run {ref.id} is of a variant or dataset that it does not list")
            if any(scores and manifest.metric.name not in scores.values for scores in (run.dev, run.test)):
                raise ValueError(f"the run {ref.id} has no {manifest.metric.name}")
        return self

    def packed(self) -> bytes:
        """The same value gives the same bytes."""
        fields = {"format": FORMAT, **self.model_dump(exclude_defaults=True)}
        return gzip.compress(json.dumps(fields, separators=(",", ":")).encode(), 6, mtime=0)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with gzip.open(path) as stream:
                content = stream.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise InputError(
                    f"{path} unpacks to more than {MAX_BYTES // 10**6:,} MB, which is the limit."
                )
            fields = json.loads(content)
            if not isinstance(fields, dict) or not isinstance(version := fields.pop("format", None), int):
                raise ValueError("it has no format version")
            if version > FORMAT:
                raise InputError(
                    f"{path} has format version {version}, and this ablate reads up to {FORMAT}. "
                    "Upgrade ablate."
                )
            return cls.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            problem = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": Value error, ")
        except (OSError, EOFError, zlib.error, ValueError, RecursionError) as error:
            problem = str(getattr(error, "strerror", None) or error)
        raise InputError(
            f"{path} cannot be read as a report's results ({problem}). Get a whole copy, or write it again "
            "with `ablate report STUDY`."
        )
