"""`train.precision` around a forward pass."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.backends import mkldnn


@contextmanager
def computing_in(precision: str, device: torch.device) -> Iterator[None]:
    reduced, enabled = precision == "bfloat16", mkldnn.enabled
    # Under autocast PyTorch sends an LSTM to oneDNN unchecked, and that fails where it cannot do bfloat16.
    if reduced and mkldnn.is_available() and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        mkldnn.enabled = False  # type: ignore[assignment]
    try:
        with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
            yield
    finally:
        mkldnn.enabled = enabled


def lowered(x: Tensor) -> Tensor:
    """In the type that autocast would give it later. Done first, the copies between move half the bytes."""
    return x.bfloat16() if x.is_cpu and torch.is_autocast_enabled("cpu") else x


def states_of(lstm: nn.LSTM, x: Tensor) -> Tensor:
    """The LSTM's outputs. On CUDA they are in float32.

    Under autocast cuDNN takes float16 whatever type was asked for, and small gradients vanish in that.
    """
    if not x.is_cuda:
        return lstm(x)[0]
    with torch.autocast("cuda", enabled=False):
        return lstm(x.float())[0]
