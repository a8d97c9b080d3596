"""Which edits to users' code keep a study from using the runs that it has, and what that costs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from ablate.errors import first_few
from ablate.store.manifest import Manifest
from ablate.study.plan import Plan
from ablate.usercode import equivalents

MAX_NAMED = 8


@dataclass(frozen=True)
class Edits:
    files: list[str]
    finished: Counter[tuple[str, str, str]]
    """By dataset, variant and kind: the runs that were finished with the earlier code."""

    def cost(self, rows: Sequence[tuple[str, str, str, int, int]]) -> list[str]:
        """A sentence, unless all is stored for the present code too. `rows` are as in `Outlook`."""
        if not (runs := sum(min(runs - done, self.finished[a, b, c]) for a, b, c, runs, done in rows)):
            return []
        files = first_few(self.files, MAX_NAMED, "more files")
        return [
            f"The code in {files} has changed, so {runs:,} finished {'run is' if runs == 1 else 'runs are'} "
            "to train again. Undo the edit to reuse the stored runs."
        ]


def edits(plan: Plan, only: Sequence[str] = ()) -> Edits | None:
    """Against the latest of the study's manifests that has finished runs of each variant."""
    store, files, finished = plan.task.store, set[str](), Counter[tuple[str, str, str]]()

    @cache
    def earlier() -> list[Manifest]:
        return store.manifests_of(plan.spec.name, plan.design.study.source)

    @cache
    def changed(old: str, new: str) -> list[str]:
        before, now = (equivalents.copy_of(store, key) for key in (old, new))
        if not (before and now) or equivalents.same(store, before, now):
            return []
        names = equivalents.differing(store, before, now)
        # With no file in common it is another class, which the study's own settings chose.
        shared = equivalents.forms(store, before)[1].keys() & equivalents.forms(store, now)[1].keys()
        return [name.replace("^/", "../") for name in names] if shared.intersection(names) else []

    for cell in (cell for cell in plan.cells() if not only or cell.variant in only):
        inputs = next((run.job.inputs for run in plan.runs(cell, "final", {})), {})
        if not any(equivalents.copy_of(store, key) for key in inputs.values()):
            continue
        place = cell.dataset.name, cell.fold, cell.variant
        for manifest in reversed(earlier()):
            own = [ref for ref in manifest.uses if (ref.dataset, ref.fold, ref.variant) == place]
            if done := [ref for ref in own if store.run(ref.id).done()]:
                with suppress(OSError, ValueError, KeyError):  # What is damaged cannot be compared.
                    old = store.run(done[0].id).result().inputs
                    if found := [
                        name for r in old.keys() & inputs.keys() for name in changed(old[r], inputs[r])
                    ]:
                        files.update(found)
                        spent = [*done, *(ref for ref in own if ref.pruned and ref not in done)]
                        finished.update((ref.dataset, ref.variant, ref.kind) for ref in spent)
                break
    return Edits(sorted(files), finished) if files else None
