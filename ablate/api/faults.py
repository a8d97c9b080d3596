"""Stored runs that a mended fault has touched."""

from ablate.study import paths
from ablate.study.files import read_json
from ablate.study.manifest import Manifest, Use
from ablate.study.store import Store


def wrong(store: Store, run_id: str) -> str | None:
    """`Task.wrong`, of the task that trained the run."""
    from ablate.custom.task import CustomTask
    from ablate.ner.task import NerTask

    try:
        name = read_json(store.run(run_id).path / "result.json").get("task")
    except (FileNotFoundError, ValueError):
        return None
    task = NerTask(store) if name == "ner" else CustomTask(store) if name == "custom" else None
    return task.wrong(run_id) if task else None


def misplaced(store: Store, manifest: Manifest, use: Use) -> str | None:
    """Why a run, though sound, is not this use's. Ids of revision 0 leave out empty mappings."""
    if not any(paths.empty(other.settings) for other in manifest.variants):
        return None
    try:
        result = store.run(use.id).result()
    except (FileNotFoundError, ValueError):
        return None
    variant = next(variant for variant in manifest.variants if variant.name == use.variant)
    apart = set(paths.empty(paths.merge(variant.settings, use.point))) ^ set(paths.empty(result.settings))
    if result.revision or not apart:
        return None
    return f"its id left out `{min(apart)}: {{}}`, so it shows another variant's run"
