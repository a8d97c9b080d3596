"""Named-entity recognition as a task: from settings and corpora to jobs, and from jobs to scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ablate.ner import elsewhere, models, scoring
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import iob2
from ablate.ner.inputs.parses import check_parser, prepare_parses, read_parses
from ablate.ner.inputs.splits import read_split
from ablate.study import paths
from ablate.study.errors import InputError, SettingError
from ablate.study.files import write_bytes
from ablate.study.manifest import Dataset
from ablate.study.results import Job, Metric, Scores, Test, Training
from ablate.study.task import Loop, Prepared, Resolved, Task

LOW_COVERAGE = 80.0
"""The percentage of training tokens with a vector under which a report warns."""
FILE_SETTINGS = ("words.vectors", "parser")
"""They name files, which enter a run's id by their digests."""


class NerTask(Task):
    def metric(self, settings: dict[str, Any]) -> Metric:
        return Metric(name="f1", direction="max", formula="f1")

    def resolve(self, name: str, base: dict[str, Any], own: dict[str, Any]) -> Resolved:
        return elsewhere.resolve(own) if "predictions" in own else models.resolve(name, base, own)

    def check(self, resolved: Resolved) -> None:
        from ablate.ner.inputs.vectors import check_vectors

        if words := resolved.settings.get("words"):
            with _about("words", "vectors"):
                check_vectors(words["vectors"], words["dim"], self.folder)
        if parser := resolved.settings.get("parser"):
            with _about("parser"):
                check_parser(parser, self.folder)

    def load(self, entries: Sequence[Any]) -> list[Dataset]:
        from ablate.ner import datasets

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
    ) -> Prepared | None:
        from ablate.ner.inputs import vectors

        if resolved.external:
            return elsewhere.prepare(self.store, self.folder, dataset, fold, resolved, test=test)
        splits = dataset.splits(fold)
        inputs = {"train": splits["train"], "dev": splits["dev"]}
        test_inputs = {"test": splits["test"]} if test else {}
        resources, warnings = {}, []
        if words := resolved.settings.get("words"):
            with _about("words", "vectors"):
                source = words["vectors"]
                key = vectors.prepare_vectors(
                    self.store, source, words["dim"], self.folder, inputs["train"], dry=dry
                )
            if key is None and source.lower() != "random":
                return None
            resources["vectors"] = vectors.describe(source, key, self.store)
            if key:
                inputs["vectors"] = key
            if key and source.lower() != "fit" and self.store.input("vectors", key).exists():
                covered = vectors.coverage(self.store, key, inputs["train"])
                resources["coverage"] = (
                    f"{covered:.1f}% of the training tokens of {dataset.name} have a vector"
                )
                if covered < LOW_COVERAGE:
                    warnings.append(f"Only {covered:.1f}% of the training tokens are in {Path(source).name}.")
        if parser := resolved.settings.get("parser"):
            with _about("parser"):
                resources["parser"] = check_parser(parser, self.folder)
                for roles, split in (inputs, "train"), (inputs, "dev"), (test_inputs, "test"):
                    if split in roles:
                        roles[f"{split}_parses"] = prepare_parses(
                            self.store, roles[split], parser, self.folder, dry=dry
                        )
        flat = paths.flatten(resolved.settings)
        family = models.MODELS[flat["model"]].family
        job = {
            "task": "ner",
            "family": family,
            "version": models.VERSIONS[family],
            "settings": paths.merge(
                flat, {path: _base_name(flat[path]) for path in FILE_SETTINGS if path in flat}
            ),
            "changed": {path: value for path, value in resolved.changed.items() if path not in FILE_SETTINGS},
            "inputs": inputs,
        }
        return Prepared(
            [Job(**job, seed=seed) for seed in ([0] if resolved.deterministic else seeds)],
            Test(inputs=test_inputs, version=scoring.VERSION) if test else None,
            resources,
            warnings,
        )

    def train(self, job: Job, loop: Loop) -> Training:
        training = models.family(job).train(job, self.store, loop)
        if "dev" in job.inputs:
            # Scored through the stored weights, as the test split and new text will be.
            training.dev = self._score(job, job.inputs, "dev", loop.device)[2]
        return training

    def score(self, job: Job, test: Test, device: str) -> Scores:
        gold, predicted, scores = self._score(job, test.inputs, "test", device)
        lines = []
        for wanted, found in zip(gold, predicted, strict=True):
            for token, *tags in zip(wanted.tokens, iob2(wanted), iob2(found), strict=True):
                lines.append("\t".join([token.translate(_ONE_FIELD), *tags]) + "\n")
            lines.append("\n")
        write_bytes(self.store.run(job.id).step(test.key) / "test.predictions.tsv", "".join(lines).encode())
        return scores

    def _score(
        self, job: Job, inputs: dict[str, str], split: str, device: str
    ) -> tuple[list[Sentence], list[Sentence], Scores]:
        gold = read_split(self.store, inputs[split])
        parses = read_parses(self.store, key) if (key := inputs.get(f"{split}_parses")) else None
        predicted = models.family(job).load(job, self.store, device).predict(gold, parses)
        return gold, predicted, scoring.score(gold, predicted, read_split(self.store, job.inputs["train"]))


_ONE_FIELD = str.maketrans("\t\r\n", "   ")


def _base_name(source: str) -> str:
    prefix = source[:6] if source.lower().startswith("spacy:") else ""
    return prefix + Path(source.removeprefix(prefix)).name


@contextmanager
def _about(*place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SettingError(place, str(error)) from None
