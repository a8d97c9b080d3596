"""The studies of a store."""

from pathlib import Path
from typing import Any

from ablate.store import naming
from ablate.store.store import Store


def studies(*, home: str | Path | None = None) -> list[dict[str, Any]]:
    """A record for each, as it last ran. Runs are counted as `status` lists them; a pruned one is done."""
    store, records = Store(home), []
    for name in naming.names(store):
        for one in naming.known(store, name):
            states = [store.run(ref.id).state(ref) for ref in one.manifest.uses]
            records.append(
                {
                    "name": name,
                    "file": str(one.file) if one.file else None,
                    "runs": len(states),
                    "done": states.count("done") + states.count("pruned"),
                    "failed": states.count("failed"),
                    "written": one.origin.written or one.manifest.written,
                }
            )
    return records
