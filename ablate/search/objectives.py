"""What a search's trials are judged by. All of it comes from dev, and from the run's cost."""

import statistics
from collections.abc import Sequence

from ablate.errors import InputError
from ablate.store.results import Result
from ablate.study.file.search_spec import TIME


def measure(name: str, results: Sequence[Result]) -> float:
    """An objective's mean over a trial's runs."""
    return statistics.fmean(_value(name, result) for result in results)


def _value(name: str, result: Result) -> float:
    recorded: dict[str, float] = {} if result.parameters is None else {"parameters": result.parameters}
    recorded |= (result.dev.values if result.dev else {}) | {TIME: result.seconds}
    if name not in recorded:
        raise InputError(
            f"search.objectives: the runs record no '{name}' on dev. Name one of: {', '.join(recorded)}. "
            "Finished runs are kept."
        )
    return recorded[name]
