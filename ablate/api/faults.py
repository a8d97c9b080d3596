"""Stored runs that a mended fault has touched, for commands that have runs but no study."""

from ablate.study.files import read_json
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
