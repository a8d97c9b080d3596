"""A run as one folder: a store of its own, with its parser, and without the corpus."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ablate.errors import InputError
from ablate.ner.models import vote
from ablate.ner.parses.parses import GOLD
from ablate.ner.parses.pipelines import find_pipeline
from ablate.store.files import read_json, write_json
from ablate.store.integrity import intact
from ablate.store.results import Result
from ablate.store.run_folder import BOOKKEEPING
from ablate.store.store import Store

RECORD = "tagger.json"
PARSER = "parser"
_CORPUS = ("splits", "parses")
_LEFT = (*(BOOKKEEPING - {"result.json"}), "*.log", "dev", "test-*", ".*", "wandb*")


@dataclass(frozen=True)
class Located:
    """A finished run, and where its parts are."""

    store: Store
    result: Result
    parser: str | None
    """`gold`, a package or a path; None for a model that uses no parse."""


def write(run: Located, folder: Path) -> None:
    """`folder` must not exist. Of the run's inputs, all but the corpus's splits and parses go with it."""
    store, job, copy = run.store, run.result, Store(folder)
    for own in job, *vote.members(job, store):
        _copy_run(store.run(own.id).path, copy.run(own.id).path)
    for key in set(job.inputs.values()):
        for path in store.inputs.glob(f"*/{key}"):
            if (kind := path.parent.name) not in _CORPUS:
                (target := copy.input(kind, key)).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, target)
    parser = run.parser and run.parser.lower()
    if run.parser and parser != GOLD:
        shutil.copytree(find_pipeline(run.parser, Path()).path, folder / (parser := PARSER))
    sizes = {p.relative_to(folder).as_posix(): p.stat().st_size for p in folder.rglob("*") if p.is_file()}
    write_json(folder / RECORD, {"run": job.id, "parser": parser, "files": dict(sorted(sizes.items()))})


def _copy_run(source: Path, target: Path) -> None:
    left = shutil.ignore_patterns(*_LEFT)
    shutil.copytree(source, target, ignore=lambda at, names: left(at, names) if Path(at) == source else [])


def read(folder: Path) -> Located:
    """Sizes are checked, since a copy that was cut short is the usual damage."""
    store, name = Store(folder), RECORD
    try:
        record = read_json(folder / RECORD)
        for name, size in record["files"].items():
            if not intact(folder / name, size):
                raise ValueError(name)
        result = store.run(record["run"]).result()
    except (FileNotFoundError, ValueError, KeyError):
        raise InputError(f"{folder / name} is missing or damaged. Copy or export the folder again.") from None
    return Located(
        store, result, str(store.home / PARSER) if record["parser"] == PARSER else record["parser"]
    )
