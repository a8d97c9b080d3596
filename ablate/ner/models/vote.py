"""The family of ensembles: a majority vote of trained taggers over whole mentions."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ablate.errors import RunError
from ablate.ner.corpus.sentence import Sentence, Span
from ablate.ner.parses.parses import Parse
from ablate.store.results import Job, Result, Training
from ablate.store.store import Store
from ablate.study.task import Loop

if TYPE_CHECKING:
    from ablate.ner.presets import Family, Model

FAMILY = "vote"


def majority(ballots: Sequence[Sequence[Span]]) -> tuple[Span, ...]:
    """The spans that more than half of the ballots hold, with the same boundaries and type.

    A tie loses. No two winners overlap: some ballot holds both, and a ballot has no overlap.
    """
    votes = Counter(span for ballot in ballots for span in ballot)
    return tuple(sorted(span for span, count in votes.items() if 2 * count > len(ballots)))


def members(job: Job, store: Store) -> list[Result]:
    """A vote's runs. Any other run has none: a refit needs its ordinary run only to train."""
    try:
        return [store.run(run_id).result() for run_id in job.needs] if job.family == FAMILY else []
    except (FileNotFoundError, ValueError):
        raise RunError(f"A member of the run {job.id} is missing or damaged. Run its study again.") from None


@dataclass
class Ensemble:
    models: list["Model"]

    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        found = [model.predict(sentences, parses) for model in self.models]
        return [
            replace(sentence, spans=majority([own.spans for own in tagged]), loose=())
            for sentence, *tagged in zip(sentences, *found, strict=True)
        ]


@dataclass
class Vote:
    """Its runs store no model of their own."""

    family: Callable[[Job], "Family"]

    def train(self, job: Job, store: Store, loop: Loop) -> Training:
        voters = members(job, store)
        doubts = dict.fromkeys(doubt for member in voters for doubt in member.warnings)
        return Training(dev=None, parameters=sum(m.parameters or 0 for m in voters), warnings=list(doubts))

    def load(self, job: Job, store: Store, device: str) -> Ensemble:
        return Ensemble([self.family(member).load(member, store, device) for member in members(job, store)])
