"""One zip file with a study, its code, inputs and results, which works wherever it is unzipped."""

import logging
import os
import re
import shutil
import stat
import tempfile
import time
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ablate.api.designs import design_of
from ablate.api.packing.layout import PackLayout
from ablate.api.packing.recipe import as_yaml
from ablate.api.packing.runs import Excerpt
from ablate.api.packing.screening import Screen
from ablate.api.reporting import collect
from ablate.api.stored.choosing import Chosen, require
from ablate.errors import InputError
from ablate.report.result_set import FILE
from ablate.store import naming
from ablate.store.files import draft_of
from ablate.store.store import Store
from ablate.study.design import Design
from ablate.study.file.loading import Study, load

log = logging.getLogger(__name__)

MAX_SCREENED = 1 << 20
_PARTS = {"code": "code", "input": "other inputs", "corpus": "corpora"}
_README = """\
# {name}

In this folder, with ABLATE_HOME unset, so that the store is `data/`:

    ablate report {file}
    ablate run {file} --set seeds=N

The first writes the report, and the second trains only the seeds that are new. To use a store of your own,
run `ablate merge data` first. `ablate report report` rebuilds the report just as it was when this was packed.

The runs come with their scores, and without their weights and logs.
"""

Entries = dict[str, tuple[str, Path | bytes]]
"""By path in the pack: the part that a file is counted under, and its content."""


@dataclass(frozen=True)
class Packed:
    parts: dict[str, tuple[int, int]]
    """How many files each has, and how many bytes before compression."""
    runs: int
    needs: list[str]
    """A sentence on each thing that the co-author must supply."""


def pack(
    study: Study,
    path: Path,
    *,
    corpora: bool = False,
    keep_paths: bool = False,
    home: str | Path | None = None,
) -> Packed:
    """Write the zip file `path`, whole or not at all. It must not exist.

    `corpora` adds the data, its splits and the predictions. `keep_paths` lets the user's own files hold
    paths of this machine.
    """
    if path.suffix.lower() != ".zip":
        raise InputError(f"{path}: a pack is a zip file. End its name with .zip.")
    _refuse_if_there(path)
    design, chosen = _as_it_ran(study, home)
    layout, store = PackLayout(design), design.task.store
    screen = Screen([design.study.folder, store.home, *layout.roots])
    file = re.sub(r"[^\w.-]+", "-", study.path.name if study.path else "study.yaml").lstrip("-")
    entries: Entries = {file: ("study", as_yaml(layout.data, "Paths start at `folder`."))}
    for name, own in layout.files.items():
        entries |= {name: (_PARTS[own.role], own.content)} if corpora or own.role != "corpus" else {}
    _refuse_leaks(entries, screen, keep_paths)
    needs = design.task.needs(design.untuned.values(), chosen.manifest.datasets)
    if layout.corpora and not corpora:
        needs.insert(0, f"To train, put the data at: {', '.join(layout.corpora)}.")
    readme = _README.format(name=design.spec.name, file=file) + "".join(f"\n{need}\n" for need in needs)
    entries["README.md"] = "study", readme.encode()
    results = collect(design.study, chosen.manifest, store, chosen.doubts)
    results.manifest.command = f"ablate run {file}"
    for record in results.runs:
        record.reason = screen.clean(record.reason.partition(" Its output ends:")[0])
    entries[f"report/{FILE}"] = "results", results.packed()
    with tempfile.TemporaryDirectory() as stage:
        excerpt = Excerpt(design, chosen.manifest, layout, screen, Store(Path(stage, "data")), keep_paths)
        excerpt.write(file, corpora=corpora)
        small = {found: found for found in sorted(excerpt.target.home.rglob("*")) if found.is_file()}
        for part, files in ("results", small), ("corpora", excerpt.large):
            entries |= {at.relative_to(stage).as_posix(): (part, source) for at, source in files.items()}
        sizes = _write(path, design.spec.name, entries, layout.inner)
    by_part = defaultdict(list)
    for name, (part, _) in entries.items():
        by_part[part].append(sizes[name])
    return Packed({part: (len(own), sum(own)) for part, own in by_part.items()}, excerpt.finished, needs)


def _as_it_ran(study: Study, home: str | Path | None) -> tuple[Design, Chosen]:
    """With the `--set` of its last run, if it was given none and has not run without."""
    design = design_of(study, home)
    store, name = design.task.store, study.spec.name
    if not store.manifests(name, design.key) and study.path and not study.overrides:
        for known in naming.known(store, name):
            if known.place == study.source and known.overrides:
                log.info("Packing the study as it last ran, with: %s", ", ".join(known.overrides))
                design = design_of(load(study.path, known.overrides), home)
    if (chosen := require(design)).manifest.key != design.key:
        raise InputError(
            f"The runs of '{name}' were made with other settings, so the pack's study would not find them. "
            "Run it first, or give the --set that it ran with."
        )
    return design, chosen


def _refuse_leaks(entries: Entries, screen: Screen, keep_paths: bool) -> None:
    for name, (part, source) in entries.items():
        if isinstance(source, Path) and source.stat().st_size > MAX_SCREENED:
            continue
        content = source.read_bytes() if isinstance(source, Path) else source
        where = "The study" if part == "study" else name.partition("/")[2]
        if line := screen.secret(content):
            where += "" if part == "study" else f", line {line},"
            raise InputError(f"{where} holds what looks like a key or a password. Remove it, and pack again.")
        if not keep_paths and part != "corpora" and (line := screen.path(content)):
            shown = content.decode(errors="replace").split("\n")[line - 1].strip()[:200]
            raise InputError(
                f"{where} holds a path of this machine, which cannot be changed for you:\n  {shown}\n"
                "Remove it (data goes under a dataset's `files`), or add --keep-paths to pack it as it is."
            )


def _write(path: Path, top: str, entries: Entries, folder: str) -> dict[str, int]:
    """Gives each file's size. `folder` is made even if no file is in it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, sizes = draft_of(path), {}
    try:
        with zipfile.ZipFile(draft, "x") as archive:
            archive.mkdir(f"{top}/{folder}", 0o755)
            for name, (_, source) in entries.items():
                info = zipfile.ZipInfo(f"{top}/{name}", time.localtime()[:6])
                runs = isinstance(source, Path) and source.stat().st_mode & stat.S_IXUSR
                info.external_attr = (stat.S_IFREG | (0o755 if runs else 0o644)) << 16
                info.compress_type = zipfile.ZIP_DEFLATED
                if isinstance(source, bytes):
                    archive.writestr(info, source)
                else:
                    info.file_size = source.stat().st_size
                    with source.open("rb") as stream, archive.open(info, "w") as member:
                        shutil.copyfileobj(stream, member)
                sizes[name] = info.file_size
        _refuse_if_there(path)
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    return sizes


def _refuse_if_there(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Choose another name, or delete it.")
