"""A linear layer for inputs whose number of rows differs from batch to batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ablate.engine import machine

IMAGES = 16
"""PyTorch hands a 1 x 1 convolution to oneDNN from this many images on."""
NARROW = 24
"""With fewer outputs than this, a convolution is the slower way."""
CONVOLVE = torch.backends.cpu.get_cpu_capability() == "AVX512" and not machine.is_intel()
"""MKL, the default library, uses AVX-512 only on Intel processors. On others with it, oneDNN is faster."""


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` of [rows, width], through oneDNN where that is faster.

    A bfloat16 product goes to it as it is, and a float32 one as a convolution. It compiles and keeps a kernel
    for each shape, so the rows are padded to one of a few counts.
    """
    reduced = torch.is_autocast_enabled("cpu")
    if not x.is_cpu or not (reduced or (CONVOLVE and len(weight) >= NARROW)):
        return functional.linear(x, weight, bias)
    rows, step = len(x), max(64, 2 ** (len(x).bit_length() - 4))
    padded = functional.pad(x, (0, 0, 0, -rows % step))
    if reduced:
        return functional.linear(padded, weight, bias)[:rows]
    images = padded.view(IMAGES, -1, 1, x.shape[1]).permute(0, 3, 1, 2)
    return functional.conv2d(images, weight[:, :, None, None], bias).permute(0, 2, 3, 1).flatten(0, 2)[:rows]


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input.flatten(0, -2), self.weight, self.bias).unflatten(0, input.shape[:-1])
