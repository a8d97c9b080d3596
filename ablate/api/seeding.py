"""`seeds: {min, max}`: the final runs that a study's looks add to those of the first."""

import logging
from collections.abc import Iterable, Iterator

from ablate.store.manifest import Manifest, Point, RunRef
from ablate.study.derived import served
from ablate.study.design import Design
from ablate.study.plan import Cell, Plan, Planned

log = logging.getLogger(__name__)

_FORFEIT = "The 5% limit on false verdicts does not hold here"


class Seeding:
    """The looks are replayed from the store by every command, so no decision is ever stored."""

    def __init__(self, plan: Plan, manifest: Manifest) -> None:
        """`manifest` has the first look's runs, those of tuned variants among them."""
        self.plan, self.manifest = plan, manifest
        self.asked = [ref for ref in manifest.uses if not later(plan.design, ref)]
        self.points: dict[tuple[str, int | None, str], Point] = {
            _place(ref): ref.point for ref in self.asked if ref.kind == "final"
        }
        self.open = True
        """Whether a question still waited for runs when last asked."""

    def next(self) -> list[Planned]:
        """The runs that open questions need, and that have not been asked for yet."""
        from ablate.api.reporting import seeds_needed

        plan, known = self.plan, {(_place(ref), ref.seed) for ref in self.asked if ref.kind == "final"}
        asked = self.manifest.model_copy(update={"uses": self.asked})
        needed = seeds_needed(plan.design.study, asked, plan.task.store)
        runs: list[Planned] = []
        for cell in plan.cells():
            place, wanted = _key(cell), needed.get((cell.dataset.name, cell.variant), [])
            if place in self.points and (seeds := [seed for seed in wanted if (place, seed) not in known]):
                # A tuned model may turn out to have no randomness, and give its one run again.
                found = plan.runs(cell, "final", self.points[place], seeds)
                runs += [
                    run for run in found if run.ref.kind != "final" or (place, run.ref.seed) not in known
                ]
        runs.sort(key=lambda run: run.ref.seed if run.ref.kind == "final" else -1)
        self.asked += [run.ref for run in runs]
        self.open = bool(needed)
        return runs

    def replay(self) -> list[Planned]:
        """All that the stored results lead to, as far as the first look that is not finished."""
        runs: list[Planned] = []
        while more := self.next():
            runs += more
        return runs

    def save(self, *, ended: bool = False) -> None:
        """Until the looks have `ended`, what an earlier command added stays, or `clean` could remove it."""
        known = {(_place(ref), ref.seed) for ref in self.asked if ref.kind == "final"}
        self.manifest.uses = self.asked + [
            ref
            for ref in self.manifest.uses
            if not ended
            and later(self.plan.design, ref)
            and (_place(ref), served(self.plan.design, ref)) not in known
            and self.points.get(_place(ref)) == ref.point
        ]
        finals = {(ref.variant, ref.seed) for ref in self.manifest.uses if ref.kind == "final"}
        for variant in self.manifest.variants:
            if self.plan.design.grows(variant.name):
                variant.seeds = sorted(seed for name, seed in finals if name == variant.name) or variant.seeds
        self.plan.task.store.save(self.manifest)


def later(design: Design, ref: RunRef) -> bool:
    """Whether a look after the first added this use."""
    grows = ref.kind in ("final", "needed") and design.grows(ref.variant)
    return grows and served(design, ref) not in design.seeds(ref.variant)


def inherit(design: Design, manifest: Manifest) -> None:
    """Give a new manifest its stored self's added seeds, and a warning if the rule was changed midway."""
    store = design.task.store
    path = store.manifest_path(manifest)
    if same := [m for m in store.manifests(manifest.name, manifest.key) if store.manifest_path(m) == path]:
        manifest.uses += [ref for ref in same[0].uses if later(design, ref)]
        warnings = list(_recorded(same))
    else:
        seen = [other for other in store.own_manifests(manifest) if _seen(design, manifest, other)]
        warnings = [*(text for other in seen if (text := forfeit(design, other))), *_recorded(seen)]
    manifest.warnings += warnings[:1]
    for warning in warnings[:1]:
        log.warning("%s", warning)


def forfeit(design: Design, earlier: Manifest) -> str | None:
    """A warning, if the study's seeds or margin are not those under which these results were first seen."""
    looks, margin = design.looks, design.spec.margin
    if not looks or (earlier.looks, earlier.margin) == (looks, margin):
        return None
    if earlier.looks == looks:
        before, now = (f"`margin: {m:g}`" if m else "no margin" for m in (earlier.margin, margin))
    else:
        rule = "`seeds: {{min: {}, max: {}}}`".format
        before, now = rule(*earlier.looks) if earlier.looks else "a fixed number of seeds", rule(*looks)
    return (
        f"{_FORFEIT}: some of these runs were tested before with {before}, and are now tested with {now}. "
        "State both in a paper, or confirm the verdicts on other seeds."
    )


def _recorded(manifests: Iterable[Manifest]) -> Iterator[str]:
    return (text for manifest in manifests for text in manifest.warnings if text.startswith(_FORFEIT))


def _seen(design: Design, manifest: Manifest, other: Manifest) -> bool:
    """Whether `other` has tested finished runs that this study will test again."""
    ours = {(ref.id, ref.test) for ref in manifest.uses if ref.kind == "final"}
    # A tuned variant's final runs are not known yet, so its name and splits stand for them.
    splits = [dataset.folds for dataset in manifest.datasets] if other.evaluate == manifest.evaluate else []
    alike = {dataset.name for dataset in other.datasets if dataset.folds in splits}
    tested = {name for v in other.variants if v.against for name in (v.name, *v.against)} | set(other.cells)
    return any(
        ref.kind == "final"
        and ref.variant in tested
        and ((ref.id, ref.test) in ours or (ref.variant in design.spaces and ref.dataset in alike))
        and ref.seed > 0  # One seed gives no test.
        and design.task.store.run(ref.id).done(ref.test)
        for ref in other.uses
    )


def _place(ref: RunRef) -> tuple[str, int | None, str]:
    return ref.dataset, ref.fold, ref.variant


def _key(cell: Cell) -> tuple[str, int | None, str]:
    return cell.dataset.name, cell.fold, cell.variant
