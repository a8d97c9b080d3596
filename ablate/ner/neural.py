"""The family of neural taggers: from a job to a trained module, and from stored weights to predictions."""

import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import torch

from ablate.ner.corpus.sentence import Sentence
from ablate.ner.inputs.batch import Encoded
from ablate.ner.inputs.data_module import InOrder, NerData
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.inputs.parses import Parse, read_parses
from ablate.ner.inputs.splits import read_split
from ablate.ner.inputs.vectors import Source
from ablate.ner.settings import Settings
from ablate.ner.tagger import Tagger
from ablate.ner.variants import module_class
from ablate.study.errors import RunError
from ablate.study.files import FORMAT, check_format, committing
from ablate.study.results import Job, Training
from ablate.study.store import Store
from ablate.study.task import Loop

CHUNK = 1024
"""Sentences are batched within chunks of this many, so that a stream gives what a whole split does."""


def build(job: Job, store: Store) -> tuple[Tagger, NerData]:
    settings, source = Settings.model_validate(job.settings), _source(job, store)
    sentences = {split: read_split(store, job.inputs[split]) for split in ("train", "dev")}
    parses = {
        split: read_parses(store, key) if (key := job.inputs.get(f"{split}_parses")) else None
        for split in sentences
    }
    lexicon, table = Lexicon.fit(sentences["train"], settings.words, source)
    lexicon = lexicon.extended(settings, parses["train"])

    def encoded(split: str) -> Encoded:
        return Encoded(sentences[split], parses[split], lexicon, source, settings)

    data = NerData(encoded("train"), encoded("dev"), settings.train.batch_size, job.seed)
    return module_class(settings.model)(settings, lexicon, table), data


def train(job: Job, store: Store, loop: Loop) -> Training:
    tagger, data = build(job, store)
    limits = tagger.settings.train
    training = loop.fit(
        tagger, data, monitor="dev_f1", max_epochs=limits.max_epochs, patience=limits.patience
    )
    with committing(store.run(job.id).weights) as draft, draft.open("wb") as stream:
        torch.save(
            {"format": FORMAT, "lexicon": asdict(tagger.lexicon), "weights": tagger.state_dict()}, stream
        )
    return training


@dataclass
class Trained:
    tagger: Tagger
    source: Source | None

    @torch.inference_mode()
    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        tagger, predicted = self.tagger.eval(), []
        for start in range(0, len(sentences), CHUNK):
            part = slice(start, start + CHUNK)
            chunk = Encoded(
                sentences[part], parses and parses[part], tagger.lexicon, self.source, tagger.settings
            )
            tagged: dict[int, Sentence] = {}
            for batch in InOrder(chunk):
                tagged.update(
                    tagger.tag(tagger.transfer_batch_to_device(batch, tagger.device, 0), chunk.sentences)
                )
            predicted += [tagged[at] for at in range(len(tagged))]
        return predicted


def load(job: Job, store: Store, device: str) -> Trained:
    path = store.run(job.id).weights
    if not zipfile.is_zipfile(path):
        raise RunError(f"{path} is missing or damaged. Delete the run's folder, and run its study again.")
    saved = torch.load(path, map_location="cpu", weights_only=True)
    check_format(saved["format"], path)
    settings, lexicon = Settings.model_validate(job.settings), Lexicon(**saved["lexicon"])
    table = torch.empty(1 + len(lexicon.words), settings.words.dim)
    tagger = module_class(settings.model)(settings, lexicon, table)
    tagger.load_state_dict(saved["weights"])
    return Trained(tagger.to(device), _source(job, store))


def _source(job: Job, store: Store) -> Source | None:
    return Source(store.input("vectors", key)) if (key := job.inputs.get("vectors")) else None
