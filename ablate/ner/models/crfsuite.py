"""The family of linear CRFs on designed features, trained by CRFsuite."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pycrfsuite

from ablate.errors import RunError
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.corpus.tags import encode, tagged
from ablate.ner.data.splits import read_split
from ablate.ner.models.stored import CRF_RECORD, CRF_WEIGHTS, check_model
from ablate.ner.parses.parses import Parse, read_parses
from ablate.ner.settings import SCHEMES, Settings
from ablate.ner.vectors.vectors import VectorSource, source_of
from ablate.store.files import committing, file_digest, read_json, write_json
from ablate.store.results import Job, Training
from ablate.store.store import Store
from ablate.study.task import Loop

AFFIXES = (2, 3, 4)


@dataclass
class Describer:
    """Turns sentences into CRFsuite's items: for each token, the names of the features that hold."""

    window: int
    source: VectorSource | None
    centres: list[np.ndarray]
    """For each clustering, [clusters, the source's width]."""

    def items(
        self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None
    ) -> Iterator[list[list[str]]]:
        forms = _forms(sentences)
        clusters = self._clusters(forms)
        shared = {form: [f"w={form.lower()}", f"s={_shape(form)}", *clusters.get(form, [])] for form in forms}
        for number, sentence in enumerate(sentences):
            tokens = sentence.tokens
            seen = [shared[token] for token in tokens]
            if parses:
                seen = [[*names, f"pos={pos}"] for names, pos in zip(seen, parses[number].pos, strict=True)]
            yield [self._item(tokens, seen, at) for at in range(len(tokens))]

    def _item(self, tokens: Sequence[str], seen: list[list[str]], at: int) -> list[str]:
        word = tokens[at].lower()
        names = ["bias", f"form={tokens[at]}"]
        names += [name for size in AFFIXES for name in (f"p{size}={word[:size]}", f"e{size}={word[-size:]}")]
        for step in range(-self.window, self.window + 1):
            inside = 0 <= at + step < len(tokens)
            names += [f"{step}:{name}" for name in (seen[at + step] if inside else ["edge"])]
            if inside and abs(step) == 1:
                names.append(f"{step}:pair={word}|{tokens[at + step].lower()}")
        return names

    def _clusters(self, forms: list[str]) -> dict[str, list[str]]:
        if not self.source:
            return {}
        known, vectors = _unit_vectors(self.source, forms)
        nearest = [((centres**2).sum(1) - 2 * vectors @ centres.T).argmin(1) for centres in self.centres]
        return {form: [f"c{k}={row[at]}" for k, row in enumerate(nearest)] for at, form in enumerate(known)}


def train(job: Job, store: Store, loop: Loop) -> Training:
    settings, source = Settings.model_validate(job.settings), source_of(job, store)
    sentences = read_split(store, job.inputs["train"])
    parses = read_parses(store, key) if (key := job.inputs.get("train_parses")) else None
    options, folder = settings.crfsuite, store.run(job.id).path
    centres = _centres(source, _forms(sentences), options.clusters, job.seed) if source else []
    trainer = pycrfsuite.Trainer(
        params={"c1": options.l1, "c2": options.l2, "max_iterations": options.iterations}, verbose=False
    )
    trainer.set("feature.possible_transitions", True)
    # CRFsuite gives labels back through C strings, so it gets numbers, and the record keeps their names.
    tags: dict[str, int] = {}
    scheme = SCHEMES[settings.decoder.scheme]
    items = Describer(options.window, source, centres).items(sentences, parses)
    for sentence, item in zip(sentences, items, strict=True):
        trainer.append(
            item, [str(tags.setdefault(tag, len(tags))) for tag in encode(sentence.spans, len(item), scheme)]
        )
    with committing(folder / CRF_WEIGHTS) as draft:
        trainer.train(str(draft))
        record = {"digest": file_digest(draft), "tags": list(tags), "centres": [c.tolist() for c in centres]}
    write_json(folder / CRF_RECORD, record)
    return Training(dev=None, parameters=(trainer.logparser.last_iteration or {}).get("active_features"))


@dataclass
class CrfsuiteModel:
    describer: Describer
    tags: list[str]
    scheme: str
    weights: bytes

    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        with (tagger := pycrfsuite.Tagger()).open_inmemory(self.weights):
            found = [
                [self.tags[int(n)] for n in tagger.tag(item)]
                for item in self.describer.items(sentences, parses)
            ]
        return [tagged(sentence, tags, self.scheme) for sentence, tags in zip(sentences, found, strict=True)]


def load(job: Job, store: Store, device: str) -> CrfsuiteModel:
    folder = store.run(job.id).path
    check_model(store, job.id, job.family)
    record = read_json(folder / CRF_RECORD)
    centres = [np.array(rows, dtype=np.float32) for rows in record["centres"]]
    describer = Describer(job.settings["crfsuite"]["window"], source_of(job, store), centres)
    return CrfsuiteModel(
        describer,
        record["tags"],
        SCHEMES[job.settings["decoder"]["scheme"]],
        (folder / CRF_WEIGHTS).read_bytes(),
    )


def _shape(form: str) -> str:
    """`IL-2a` gives `A-0a`."""
    kinds = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in form)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def _forms(sentences: Sequence[Sentence]) -> list[str]:
    return list(dict.fromkeys(token for sentence in sentences for token in sentence.tokens))


def _unit_vectors(source: VectorSource, forms: list[str]) -> tuple[list[str], np.ndarray]:
    found, vectors = source.lookup(forms)
    norms = np.linalg.norm(vectors[found], axis=1, keepdims=True)
    return [form for form, held in zip(forms, found, strict=True) if held], vectors[found] / np.maximum(
        norms, 1e-9
    )


def _centres(source: VectorSource, forms: list[str], sizes: list[int], seed: int) -> list[np.ndarray]:
    from sklearn.cluster import KMeans

    if not len(vectors := np.unique(_unit_vectors(source, forms)[1], axis=0)):
        raise RunError("No training word has a vector, so there is nothing to cluster. Choose other vectors.")
    means = [KMeans(min(size, len(vectors)), random_state=seed % 2**32) for size in sizes]
    return [clustering.fit(vectors).cluster_centers_ for clustering in means]
