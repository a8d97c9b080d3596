"""The parts of a tagger. Each maps [tokens, width] to the same, given the batch, and has a `width`."""

from ablate.ner.layers.context import attention, bilstm  # noqa: F401
from ablate.ner.layers.decoders import crf, semi_crf, softmax  # noqa: F401
from ablate.ner.layers.embedders import char_cnn, char_lstm, features, pretrain, transformer, words  # noqa: F401
from ablate.ner.layers.graph import gat, gatv2, gcn  # noqa: F401
