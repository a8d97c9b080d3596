from importlib.util import find_spec

import pytest
import torch

from ablate.ner import kit
from ablate.ner.models import neural
from ablate.ner.task import NerTask
from ablate.store.store import Store
from tests.needs import need


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(scope="package")
def parser():
    need(find_spec("en_core_web_sm"), "en_core_web_sm")


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def built(home, tmp_path):
    """Settings to an untrained small tagger and its data: the first sentences of the sample corpus."""

    def build(settings, limit=8):
        task = NerTask(Store(home), tmp_path)
        resolved = task.resolve("char", kit.SMALL, settings)
        (dataset,) = task.load([{"corpus": "sample", "limit": limit}])
        (job,) = task.prepare(dataset, None, resolved, [0], test=False, dry=False).jobs
        return neural.build(job, task.store)

    return build


@pytest.fixture(scope="package")
def tiny_bert(tmp_path_factory):
    """A BERT with random weights and 32 positions, whose pieces are letters."""
    need(find_spec("transformers"), "the transformers extra")
    from string import ascii_letters, digits, punctuation

    import transformers

    folder = tmp_path_factory.mktemp("tiny-bert")
    signs = [*ascii_letters, *digits, *punctuation]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *signs, *(f"##{sign}" for sign in signs)]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=32,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)
