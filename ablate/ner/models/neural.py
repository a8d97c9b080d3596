"""The family of neural taggers: from a job to a trained module, and from stored weights to predictions."""

import zipfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch

from ablate.errors import RunError
from ablate.ner.corpus.sentence import Sentence
from ablate.ner.data.splits import read_split
from ablate.ner.inputs.batch import CHUNK, Encoded
from ablate.ner.inputs.data_module import InOrder, NerData
from ablate.ner.inputs.lexicon import Lexicon
from ablate.ner.layers.stack import Outside
from ablate.ner.models import own_layers
from ablate.ner.models.stored import check_model
from ablate.ner.models.tagger import NeuralTagger
from ablate.ner.parses.parses import Parse, read_parses
from ablate.ner.pretrained import encoders
from ablate.ner.pretrained.contextual import Contextual
from ablate.ner.settings import Settings
from ablate.ner.variants import MODULES
from ablate.ner.vectors.vectors import VectorSource, source_of
from ablate.store.files import FORMAT, check_format, committing
from ablate.store.results import Job, Training
from ablate.store.store import Store
from ablate.study.task import Loop
from ablate.tracking.trackers import untracked
from ablate.usercode import modules
from ablate.usercode.scopes import Scope


def build(job: Job, store: Store, device: str = "cpu") -> tuple[NeuralTagger, NerData]:
    settings, source = Settings.model_validate(job.settings), source_of(job, store)
    helpers = [f"helper{number}" for number, _ in enumerate(settings.multitask.helpers, 1)]
    splits = [split for split in ("train", "dev", *helpers) if split in job.inputs]
    sentences = {split: read_split(store, job.inputs[split]) for split in splits}
    parses = {
        split: read_parses(store, key) if (key := job.inputs.get(f"{split}_parses")) else None
        for split in sentences
    }
    lexicon, table = Lexicon.fit(sentences["train"], settings.words, source, [sentences[h] for h in helpers])
    lexicon = lexicon.extended(settings, parses["train"])
    frozen, pretrain = _frozen(job, store, device), source_of(job, store, "pretrain")

    def encoded(split: str, corpus: int = 0) -> Encoded:
        vectors = frozen.vectors(sentences[split], keep=True) if frozen else []
        return Encoded(
            sentences[split],
            parses[split],
            lexicon,
            source,
            settings,
            contextual=vectors,
            corpus=corpus,
            pretrain=pretrain,
        )

    others = [encoded(helper, number) for number, helper in enumerate(helpers, 1)]
    train = encoded("train")
    # A refit has no dev split, and never validates.
    data = NerData(train, encoded("dev") if "dev" in splits else train, job.seed, others)
    return _tagger(job, store, lexicon, table), data


def train(job: Job, store: Store, loop: Loop) -> Training:
    tagger, data = build(job, store, loop.device)
    limits = tagger.settings.train
    if "dev" in job.inputs:
        training = loop.fit(
            tagger, data, monitor="dev_f1", max_epochs=limits.max_epochs, patience=limits.patience
        )
    else:
        training = _refit(tagger, data, store.run(job.needs[0]).result().best_epoch, loop)
    with committing(store.run(job.id).weights) as draft, draft.open("wb") as stream:
        torch.save(
            {"format": FORMAT, "lexicon": asdict(tagger.lexicon), "weights": tagger.state_dict()}, stream
        )
    return training


def _refit(tagger: NeuralTagger, data: NerData, epochs: int, loop: Loop) -> Training:
    """A schedule still spans `train.max_epochs`, so each epoch has the ordinary run's learning rates."""
    training = loop.fit(tagger, data, monitor=None, max_epochs=epochs, patience=None, limit_val_batches=0)
    if tagger.average:  # In an ordinary run, validation puts it in place.
        tagger.average.show([weight for weight in tagger.parameters() if weight.requires_grad], True)
    return training.model_copy(update={"best_epoch": 0})


@dataclass
class NeuralModel:
    tagger: NeuralTagger
    source: VectorSource | None
    frozen: Contextual | None = None
    code: Scope = field(default_factory=Scope)
    """Holds the modules of a user's own layers."""
    pretrain: VectorSource | None = None

    @torch.inference_mode()
    def predict(self, sentences: Sequence[Sentence], parses: Sequence[Parse] | None) -> list[Sentence]:
        tagger, predicted = self.tagger.eval(), []
        for start in range(0, len(sentences), CHUNK):
            part = slice(start, start + CHUNK)
            vectors = self.frozen.vectors(sentences[part], keep=False) if self.frozen else []
            chunk = Encoded(
                sentences[part],
                parses and parses[part],
                tagger.lexicon,
                self.source,
                tagger.settings,
                contextual=vectors,
                pretrain=self.pretrain,
            )
            tagged: dict[int, Sentence] = {}
            with self.code:
                for batch in InOrder(chunk):
                    tagged.update(tagger.tag(batch.to(tagger.device), chunk.sentences))
            predicted += [tagged[at] for at in range(len(tagged))]
        return predicted


def load(job: Job, store: Store, device: str) -> NeuralModel:
    check_model(store, job.id, job.family)
    if not _checksums_hold(path := store.run(job.id).weights):
        raise RunError(f"{path} is damaged. Delete it, and run its study again.")
    saved = torch.load(path, map_location="cpu", weights_only=True)
    check_format(saved["format"], path)
    settings, lexicon = Settings.model_validate(job.settings), Lexicon(**saved["lexicon"])
    table = torch.empty(1 + len(lexicon.words), settings.words.dim)
    with untracked(store) if settings.own_layers else nullcontext(), modules.kept() as code:
        tagger = _tagger(job, store, lexicon, table)
        tagger.load_state_dict(saved["weights"])
    source, pretrain = source_of(job, store), source_of(job, store, "pretrain")
    return NeuralModel(tagger.to(device), source, _frozen(job, store, device), code, pretrain)


def keep_contextual(job: Job, store: Store, sentences: Sequence[Sentence], device: str) -> None:
    """Cache a frozen transformer's vectors for a split that other runs will be scored on too."""
    if frozen := _frozen(job, store, device):
        frozen.vectors(sentences, keep=True)


def _checksums_hold(path: Path) -> bool:
    """`torch.load` does not look at them, and would give other weights."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False


def _frozen(job: Job, store: Store, device: str) -> Contextual | None:
    settings, key = Settings.model_validate(job.settings), job.inputs.get("transformer")
    return Contextual(store, key, settings, device) if key and not settings.transformer.tune else None


def _tagger(job: Job, store: Store, lexicon: Lexicon, table: torch.Tensor) -> NeuralTagger:
    settings, key = Settings.model_validate(job.settings), job.inputs.get("transformer")
    outside = Outside(own_layers.classes(job, store), store.input(encoders.KIND, key) if key else Path())
    return MODULES.get(settings.model, NeuralTagger)(settings, lexicon, table, outside)
