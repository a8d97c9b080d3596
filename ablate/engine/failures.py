"""Tell a study that cannot run at all from one with a broken variant, by its first failures."""

import re
from collections.abc import Hashable

from ablate.engine.messages import Outcome, RunRequest
from ablate.errors import RunError

FEW, FEW_TRIALS = 3, 5
"""How many runs must fail alike. It takes more trials, since a part of a search space may be at fault."""


class SameError(RunError):
    """The first runs have all failed in one way, on every variant and dataset that was asked for."""

    exit_code = 1


class Failures:
    def __init__(self) -> None:
        self.first: dict[Hashable, str] = {}
        """By kind of error: the title of the run that showed it."""
        self.reason = ""
        self.hopeful = False
        """A run has got somewhere, now or in an earlier command."""
        self.broken: set[Hashable] = set()
        """The variants, each on a dataset, that have failed."""
        self.again: set[str] = set()
        """The runs that had failed in an earlier command."""
        self.failed = 0
        self.share = 0.0
        """Of the failures that make the study doubtful."""

    @property
    def doubtful(self) -> bool:
        return not self.hopeful and len(self.first) == 1 and self.share > 0.999

    def worth_trying(self, request: RunRequest) -> bool:
        """While the study is in doubt, each variant gets a chance, and no second one."""
        return not self.doubtful or _model(request) not in self.broken

    def note(self, request: RunRequest, outcome: Outcome) -> Outcome:
        """Gives the outcome as it is to be shown."""
        if outcome.state != "failed":
            self.hopeful = True
            return outcome
        self.failed, self.reason = self.failed + 1, outcome.reason
        self.broken.add(_model(request))
        # Perhaps only the first seeds or trials fail, so the same command must be able to get past them.
        if request.job.id not in self.again:
            self.share += 1 / (FEW_TRIALS if _is_trial(request) else FEW)
        if (kind := _kind(outcome.reason, request)) in self.first:
            return outcome.model_copy(update={"reason": f"the same error as {self.first[kind]}."})
        self.first[kind] = request.title
        return outcome

    def error(self) -> SameError:
        error = SameError(
            f"Stopped early: the first {self.failed} runs all failed with the error above, in every "
            "variant. Fix it, and run the command again. If only some seeds or trials are at fault, run it "
            "again unchanged, and it continues past them."
        )
        error.add_note(self.reason)
        return error


def _is_trial(request: RunRequest) -> bool:
    return request.ref.kind in ("trial", "sweep")


def _model(request: RunRequest) -> Hashable:
    ref = request.ref
    return ref.dataset, ref.variant, "" if _is_trial(request) else repr(ref.point)


def _kind(reason: str, request: RunRequest) -> Hashable:
    """Its first line and its last word on the error, less their numbers. A script prints much else."""
    lines = re.sub(r"(?<!line )(?<![\w.])\d[\d.]*", "0", reason.replace(request.job.id, "")).splitlines()
    errors = [line for line in lines[1:] if re.search("error|exception", line, re.IGNORECASE)]
    return *lines[:1], *(errors or lines)[-1:]
