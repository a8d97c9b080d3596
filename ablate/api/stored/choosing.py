"""Which of a store's manifests is a study's: by where it came from, its settings, and what is on disk."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from ablate.api.seeding import forfeit
from ablate.api.stored.drift import Disk, Drift, on_disk
from ablate.errors import InputError
from ablate.store.manifest import Manifest
from ablate.store.origins import Origin, origins
from ablate.study.design import Design

log = logging.getLogger(__name__)

Tie = Literal["own", "stray", "foreign"]
"""A stray manifest may be this study's: its own study is unknown, gone, or of another store."""


@dataclass(frozen=True)
class Chosen:
    manifest: Manifest
    doubts: list[str]
    """Sentences on how its runs differ from the study on disk. They have been logged."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    manifest: Manifest
    tie: Tie
    origin: Origin


def require(design: Design) -> Chosen:
    if chosen := choose(design):
        return chosen
    name, store = design.spec.name, design.task.store
    others = " The runs under this name belong to a study in another folder." if store.has_study(name) else ""
    raise InputError(
        f"{store.home} has no runs of '{name}'.{others} Start them with `ablate run`, "
        "or set ABLATE_HOME to the folder that has them."
    )


def choose(design: Design) -> Chosen | None:
    """The runs that match the settings and the disk or, failing that, the study's latest."""
    if not (candidates := _candidates(design)):
        return None
    with on_disk(design) as disk:
        if not (best := _best(candidates, disk)):
            return None
    candidate, drift = best
    manifest, doubts = candidate.manifest, list(_doubts(drift))
    if candidate.tie == "foreign":
        manifest.command = design.study.command
        manifest.uses = [ref for ref in manifest.uses if ref.kind != "sweep"]
    elif candidate.origin.command:
        manifest.command = candidate.origin.command
    if manifest.key == design.key:
        log.info("Using the runs of '%s' with these settings (%s).", manifest.name, manifest.key[:8])
        design.refresh(manifest)
    else:
        doubts.insert(
            0, f"'{manifest.name}' has not run with these settings. Using its latest: {manifest.command}"
        )
        if manifest.looks and manifest.looks == design.looks and (warning := forfeit(design, manifest)):
            doubts.append(warning)
    matches = manifest.key == design.key and not drift.changed
    if candidate.tie == "foreign" and drift.unchecked:
        doubts.append("These runs have this study's name and settings, but were started from another place.")
    elif candidate.tie == "stray" and not matches:
        doubts.append("These runs are not known to come from this file, and may be another study's.")
    for doubt in doubts:
        log.warning("%s", doubt)
    return Chosen(manifest, doubts)


def _candidates(design: Design) -> list[_Candidate]:
    """The study's own first, then strays, then foreign ones; of each, the latest first."""
    store, source = design.task.store, design.study.source
    order = ["own", "stray", "foreign"]

    def tie(origin: Origin) -> Tie:
        if (place := origin.place(store.home)) == source:
            return "own"
        # A study made in Python has only its folder, and may be the file beside it.
        near = place and (place.parent == source or (place == source.parent and not os.path.isdir(source)))
        return "stray" if not place or origin.merged or near or not os.path.exists(place) else "foreign"

    found = [
        _Candidate(manifest, tie(origin), origin)
        for manifest in store.manifests(design.spec.name)
        for origin in origins(store.manifest_path(manifest)).values()
    ]
    return sorted(found, key=lambda c: (order.index(c.tie), -(c.origin.written or c.manifest.written)))


def _best(candidates: list[_Candidate], disk: Disk) -> tuple[_Candidate, Drift] | None:
    @cache
    def drift(candidate: _Candidate) -> Drift:
        return disk.compare(candidate.manifest)

    def matching(group: list[_Candidate]) -> _Candidate | None:
        checked = (c for c in group if drift(c) == Drift())
        return next(checked, None) or next((c for c in group if not drift(c).changed), None)

    same = [c for c in candidates if c.manifest.key == disk.design.key]
    ours = [c for c in candidates if c.tie == "own"] or [c for c in candidates if c.tie == "stray"]
    # Another study's runs serve only where they are the very runs that this one would train.
    best = matching([c for c in same if c.tie != "foreign"])
    best = best or matching([c for c in same if c.tie == "foreign" and not (ours and drift(c).unchecked)])
    if not best and ours:
        group = [c for c in ours if c in same] or [c for c in ours if c.manifest.key == ours[0].manifest.key]
        best = matching(group) or group[0]
    return (best, drift(best)) if best else None


def _doubts(drift: Drift) -> Iterator[str]:
    if drift.changed:
        yield (
            f"What is on disk differs from what these runs used: {'; '.join(drift.changed)}. "
            "`ablate run` trains on what is there now."
        )
    by_reason = defaultdict(list)
    for what, why in drift.unchecked.items():
        by_reason[why].append(what)
    for why, things in by_reason.items():
        listed = ", ".join(things)
        yield f"{listed[0].upper()}{listed[1:]} could not be checked against what these runs used: {why}."
