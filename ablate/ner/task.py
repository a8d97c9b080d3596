"""Named-entity recognition as a task: from settings and corpora to jobs, and from jobs to scores."""

import logging
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ablate.errors import InputError, SettingError, suggest
from ablate.ner import files, presets, scoring
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import iob2
from ablate.ner.data import audit, entity_types
from ablate.ner.data.splits import read_split
from ablate.ner.models import external, stored, vote
from ablate.ner.parses.backlog import Unparsed
from ablate.ner.parses.parses import parsing_speed, read_parses
from ablate.ner.settings import Settings
from ablate.store.files import write_bytes
from ablate.store.manifest import Dataset
from ablate.store.reachability import by_digest
from ablate.store.results import Job, Metric, Progress, Result, Scores, Speed, Test, Training
from ablate.store.store import Store
from ablate.study import paths
from ablate.study.file.json_schema import json_schema, partial, table
from ablate.study.task import Loop, Prepared, Resolved, Schemas, Task
from ablate.usercode.files import NamedPath

if TYPE_CHECKING:
    from ablate.report.reporter import Reporter

log = logging.getLogger(__name__)

_SPLITS = ("train", "dev", "test")
F1 = Metric(name="f1", direction="max", formula="f1")
_REFERENCE = """\
## A tagger's settings

These go in `base`, in a variant, in a component, or in `--set`. `model` is one of {models}.

{tagger}

## A dataset

An item of `datasets` is a name from the catalogue ({corpora}), or has these keys.

{dataset}

## A system that ran elsewhere

A variant with `predictions` takes these in place of a tagger's settings.

{elsewhere}
"""


class NerTask(Task):
    roles: ClassVar = {
        "_parses": "the parser",
        "helper": "a helper corpus",
        "vectors": "the word vectors",
        "transformer": "the transformer",
        "pretrain": "the pre-training text",
    }
    indexed: ClassVar = {"vectors": "vectors", "transformer": "transformers"}
    derives = True
    unparsed: Unparsed | None = None

    @staticmethod
    def reporter() -> "Reporter":
        from ablate.ner.report.reporter import NerReporter

        return NerReporter()

    @staticmethod
    def schemas() -> Schemas:
        from ablate.ner.data.catalogue import CORPORA
        from ablate.ner.data.dataset_entry import CorpusEntry

        reference = _REFERENCE.format(
            tagger=table(Settings),
            models=", ".join(f"`{name}`" for name in presets.MODELS),
            corpora=", ".join(f"`{name}`" for name in CORPORA),
            dataset=table(CorpusEntry),
            elsewhere=table(external.External),
        )
        settings = partial(json_schema(Settings, lenient=True))
        settings["properties"]["model"]["examples"] = list(presets.MODELS)
        datasets = [{"type": "string", "examples": list(CORPORA)}, json_schema(CorpusEntry, lenient=True)]
        return Schemas(reference, settings, datasets, [partial(json_schema(external.External, lenient=True))])

    def metric(self, settings: dict[str, Any]) -> Metric:
        return F1

    def resolve(self, name: str, base: dict[str, Any], own: dict[str, Any]) -> Resolved:
        if "metric" in base or "metric" in own:
            raise SettingError(
                ("metric",),
                "a tagger is always scored by F1. Remove this key or, to study your own model, "
                "name its `module`.",
            )
        return external.resolve(own) if "predictions" in own else presets.resolve(name, base, own)

    def uses(self, resolved: Resolved, path: str) -> bool:
        """An own layer takes options that the study does not state."""
        part, _, rest = path.partition(".")
        if rest.startswith("options."):
            return "options" in resolved.settings.get(part, {})
        return super().uses(resolved, path)

    def defaults(self, resolved: Resolved) -> dict[str, Any]:
        from ablate.ner.models import own_layers

        return {} if resolved.external else own_layers.defaults(self.store, self.folder, resolved.settings)

    def runs_user_code(self, job: Job) -> bool:
        return any(role.endswith("_code") for role in job.inputs)

    def known_fault(self, result: Result) -> str | None:
        return stored.known_fault(self.store, result) or super().known_fault(result)

    def damaged_file(self, result: Result, test: str | None) -> Path | None:
        return stored.damaged(self.store, result, test)

    def named(self, place: str, text: str) -> list[NamedPath]:
        return files.named(place, text, self.folder, self.arguments, self.store.home)

    def needs(self, variants: Iterable[Resolved], datasets: Sequence[Dataset]) -> list[str]:
        return files.needs(variants, self.spec.datasets if self.spec else [], self.folder)

    def check_merge(self, other: Store) -> None:
        from ablate.ner.pretrained.encoder_keys import differ

        for path in by_digest(other.inputs / "transformers"):
            if differ(path, self.store.input("transformers", path.name)):
                raise InputError(
                    f"{path} has another configuration than the transformer of that key here, so their "
                    "runs cannot be mixed. Keep the stores apart, or run that study again here."
                )

    def check(self, resolved: Resolved) -> None:
        from ablate.ner import preparing

        if not resolved.external:
            preparing.check(self.store, self.folder, resolved.settings)

    def load(self, entries: Sequence[Any]) -> list[Dataset]:
        from ablate.ner.data import datasets

        return datasets.load(entries, self.folder, self.store)

    def prepare(
        self,
        dataset: Dataset,
        fold: int | None,
        resolved: Resolved,
        seeds: Sequence[int],
        *,
        test: bool,
        dry: bool,
        refit: bool = False,
    ) -> Prepared | None:
        from ablate.ner import preparing
        from ablate.ner.models import own_layers

        if resolved.external:
            return external.prepare(self.store, self.folder, dataset, fold, resolved, test=test)
        inputs = preparing.Inputs(self.store, self.folder, dataset, fold, test=test, dry=dry)
        inputs.unparsed = None if dry else self.unparsed
        if refit:
            inputs.join_dev()
        inputs.gather(resolved.settings)
        if not inputs.complete:
            return None
        family = presets.MODELS[resolved.settings["model"]].family
        changed = resolved.changed | inputs.shown
        job = {
            "task": "ner",
            "family": family,
            "version": presets.VERSIONS[family],
            "settings": paths.merge(resolved.settings, inputs.shown),
            "changed": {path: value for path, value in changed.items() if path not in preparing.BY_DIGEST},
            "inputs": inputs.training,
        }
        return Prepared(
            [Job(**job, seed=seed) for seed in ([0] if resolved.deterministic else seeds)],
            Test(inputs=inputs.test, version=scoring.VERSION) if test else None,
            inputs.resources,
            inputs.warnings + own_layers.doubts(self.store, resolved.settings, inputs.training),
            {name: Test(inputs=roles, version=scoring.VERSION) for name, roles in inputs.also_test.items()},
        )

    def defer(self) -> Unparsed:
        self.unparsed = Unparsed(self.store, self.folder)
        return self.unparsed

    def prepare_refit(self, *arguments: Any, **options: Any) -> Prepared | None:
        return self.prepare(*arguments, **options, refit=True)

    def vote(self, member: Job) -> Job:
        return member.model_copy(update={"family": vote.FAMILY, "version": presets.VERSIONS[vote.FAMILY]})

    def train(self, job: Job, loop: Loop) -> Training:
        family, began = presets.family(job), time.monotonic()
        training = family.train(job, self.store, loop)
        if not training.epochs:  # The loop keeps its own time.
            self.store.run(job.id).advance(Progress(seconds=time.monotonic() - began))
        if "dev" in job.inputs:
            # Scored through the stored weights, as the test split and new text will be.
            gold, predicted, training.dev = self._score(job, job.inputs, "dev", loop.device)
            _write(self.store.run(job.id).path / stored.DEV_PREDICTIONS, gold, predicted)
        return training

    def score(self, job: Job, test: Test, device: str) -> Scores:
        gold, predicted, scores = self._score(job, test.inputs, "test", device, test.key)
        _write(self.store.run(job.id).step(test.key) / stored.PREDICTIONS, gold, predicted)
        return scores

    def check_metrics(self, names: Sequence[str], datasets: Sequence[Dataset] = ()) -> None:
        known = [*scoring.METRICS, scoring.ALL_TYPES]
        typed = [name for name in names if name.startswith(scoring.OF_TYPE) and name not in known]
        if typed and datasets:
            keys = {key for d in datasets for role, key in d.folds[0].items() if role in _SPLITS}
            types = {kind for key in keys for kind in audit.types(read_split(self.store, key))}
            known += sorted(scoring.OF_TYPE + kind for kind in types)
        for index, name in enumerate(names):
            if name not in known and (datasets or name not in typed):
                problem = "no dataset has this type" if name in typed else f"taggers have no metric '{name}'"
                raise SettingError((index,), f"{problem}. {suggest(name, known)}")

    def lacks_dev(self, run_id: str, names: Sequence[str]) -> bool:
        lacks = scoring.need_predictions(names) and stored.lacks_dev(self.store, run_id)
        return lacks and not self.store.run(run_id).packed()

    def rescore_dev(self, result: Result, device: str) -> None:
        gold, predicted, scores = self._score(result, result.inputs, "dev", device)
        if result.dev and scores.counts != result.dev.counts:
            log.warning(
                "Run %s now has a dev F1 of %.2f, and had %.2f on %s. Its further metrics on dev are of "
                "the new predictions.",
                *(result.id, scores.values["f1"], result.dev.values["f1"], result.hardware),
            )
        _write(self.store.run(result.id).path / stored.DEV_PREDICTIONS, gold, predicted)

    def _score(
        self, job: Job, inputs: dict[str, str], split: str, device: str, step: str | None = None
    ) -> tuple[list[Sentence], list[Sentence], Scores]:
        gold = read_split(self.store, inputs[split])
        parses = read_parses(self.store, key) if (key := inputs.get(f"{split}_parses")) else None
        if "transformer" in job.inputs:
            from ablate.ner.models import neural

            neural.keep_contextual(job, self.store, gold, device)
        model = presets.family(job).load(job, self.store, device)
        # A busy machine does not bend CPU time, but a GPU's work is not in it.
        clock = time.process_time if device == "cpu" else time.perf_counter
        started = clock()
        predicted = model.predict(gold, parses)
        seconds = clock() - started
        # A frozen transformer's vectors came from the cache, and another system's tags from a file.
        frozen = "transformer" in job.inputs and not job.settings["transformer"]["tune"]
        if seconds > 0 and not frozen and job.family != external.FAMILY:
            tagging = sum(len(sentence.tokens) for sentence in gold) / seconds
            parsing = parsing_speed(self.store, key) if key else None
            self.store.run(job.id).keep_speed(Speed(tagging=tagging, parsing=parsing), step)
        if key := inputs.get(f"{split}_types"):
            marked = audit.types(read_split(self.store, key))
            predicted = entity_types.renamed(predicted, {name: name for name in marked})
        return gold, predicted, scoring.score(gold, predicted, read_split(self.store, job.inputs["train"]))


def _write(path: Path, gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> None:
    """A line for each token, with its gold tag and its predicted one."""
    lines = []
    for wanted, found in zip(gold, predicted, strict=True):
        for token, *tags in zip(wanted.tokens, iob2(wanted), iob2(found), strict=True):
            lines.append("\t".join([token.translate(_ONE_FIELD), *tags]) + "\n")
        lines.append("\n")
    write_bytes(path, "".join(lines).encode())


_ONE_FIELD = str.maketrans("\t\r\n", "   ")
