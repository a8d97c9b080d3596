"""From what a user calls a run (a folder, an id, or a study and variant) to the run."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from ablate.api.designs import design_of
from ablate.api.looking.finding import finished_finals, one_cell, one_id, run_around, warn_about
from ablate.api.stored.choosing import require
from ablate.api.stored.faults import wrong
from ablate.errors import InputError
from ablate.ner.models import external
from ablate.ner.parses.parses import GOLD, check_parser, prepare_parses
from ablate.ner.predict import export
from ablate.ner.predict.export import Located
from ablate.store.results import Result
from ablate.store.store import Store
from ablate.study.file import loading

log = logging.getLogger(__name__)


def locate(
    run: str | Path | loading.Study,
    *,
    variant: str | None = None,
    dataset: str | None = None,
    overrides: Sequence[str] = (),
    parser: str | None = None,
    home: str | Path | None = None,
) -> Located:
    if not isinstance(run, loading.Study) and (named := loading.split_run(str(run), Store(home))):
        run, variant = loading.load(named[0], overrides, home=home), variant or named[1]
    if isinstance(run, loading.Study):
        found = _best(run, variant, dataset, home)
    elif variant or dataset or overrides:
        raise InputError(
            f"--variant, --dataset and --set choose among a study's runs, and {run} is not a study."
        )
    elif ((path := Path(run).expanduser()) / export.RECORD).is_file():
        found = export.read(path)
        warn_about(found.result, found.store)
        return replace(found, parser=parser) if parser and found.parser else found
    else:
        found = _in_folder(path) if path.exists() else _by_id(str(run), Store(home))
    warn_about(found.result, found.store)
    return _with_parser(found, parser)


def _finished(store: Store, run_id: str) -> Located:
    folder = store.run(run_id)
    if not folder.done():
        raise InputError(
            f"The run {run_id} has not finished training. Run its study again, or choose another."
        )
    try:
        result = folder.result()
    except ValueError:
        raise InputError(f"{folder.path} is damaged. Delete it, and run its study again.") from None
    if result.packed:
        raise InputError(
            f"The run {run_id} came in a pack, which holds no weights. Delete {folder.path}, and run its "
            "study again."
        )
    if result.task != "ner":
        raise InputError(
            f"The run {run_id} trained your own model, not a tagger. Its weights are {folder.weights}."
        )
    if result.family == external.FAMILY:
        raise InputError(
            f"The run {run_id} holds only another system's predictions. Choose a trained variant."
        )
    if result.id != run_id:  # Stored under its id for one thread, and its files are found by id.
        result = result.model_copy(update={"threads": 1})
    return Located(store, result, result.settings.get("parser"))


def _in_folder(path: Path) -> Located:
    """A run's folder, or its test subfolder, which is what `status` gives."""
    if folder := run_around(path.resolve()):
        home = folder.parent.parent
        return export.read(home) if (home / export.RECORD).is_file() else _finished(Store(home), folder.name)
    if (path / "result.json").is_file():
        raise InputError(
            f"{path} was taken out of its store, which holds its vectors and code. "
            "Move a run with `ablate export RUN DIR`."
        )
    raise InputError(
        f"{path} is not a run. Give a run's folder or id, an exported folder, or STUDY.yaml:VARIANT; the "
        "text comes second."
    )


def _by_id(start: str, store: Store) -> Located:
    ids = [path.name for path in store.runs.glob(f"{start}*")] if re.fullmatch("[0-9a-f]+", start) else []
    return _finished(store, one_id(start, start, ids, store))


def _best(study: loading.Study, variant: str | None, dataset: str | None, home: str | Path | None) -> Located:
    design = design_of(study, home)
    manifest, store = require(design).manifest, design.task.store
    variant, dataset = one_cell(manifest, variant, dataset, ("--variant", "--dataset"))
    finals = finished_finals(study, manifest, store, variant, dataset)
    runs = [(ref, _finished(store, ref.id)) for ref in finals]
    runs = [(ref, run) for ref, run in runs if not wrong(store, store.run(ref.id))] or runs
    scores = [_held_out(store, run.result) for _, run in runs]
    ref, run = runs[scores.index(max(scores))]
    when = "" if run.result.dev else " before its refit"
    why = f"the best on dev{when} (F1 {max(scores):.2f})" if run.result.dev or max(scores) else "the first"
    where = f"{variant} on {dataset}, {f'fold {ref.fold}, ' if ref.fold else ''}seed {ref.seed}"
    log.info("Using run %s: %s, %s of %d finished.", ref.id, where, why, len(runs))
    # A run knows its parser by base name alone, and the study knows its folder.
    if run.parser and variant in study.variants:
        stated = design.resolve(variant, ref.point).settings.get("parser", "")
        if (path := study.folder / Path(stated).expanduser()).name == run.parser and path.is_dir():
            return replace(run, parser=str(path))
    return run


def _held_out(store: Store, result: Result) -> float:
    """Its dev F1 or, if it trained on dev, the mean of the runs that it rests on. 0 where there are none."""
    if result.dev:
        return result.dev.values["f1"]
    needed = [store.run(run_id) for run_id in result.needs]
    return fmean([_held_out(store, run.result()) for run in needed if run.done()] or [0.0])


def _with_parser(run: Located, asked: str | None) -> Located:
    """A model meets another parser's trees only with a warning."""
    if not run.parser:
        return run
    parser, inputs, own = asked or run.parser, run.result.inputs, run.result.settings["parser"]
    try:
        title = check_parser(parser, Path())
    except InputError as error:
        hint = "" if asked else " If the run's parser is a folder, give its path with --parser."
        raise InputError(f"The run needs a parser, but {error}{hint}") from None
    if GOLD in (parser.lower(), own.lower()):
        same = parser.lower() == own.lower()
    else:
        same = inputs["train_parses"] == prepare_parses(run.store, inputs["train"], parser, Path(), dry=True)
    if not same:
        log.warning(
            "The parser (%s) is not the one that this run was trained with, so it may tag worse.", title
        )
    return replace(run, parser=parser)
