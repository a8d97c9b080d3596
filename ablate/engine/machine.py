"""What a run runs on."""

import os
import platform
import re
import shutil
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Literal

from ablate.errors import InputError

DEVICES = ("auto", "cpu", "cuda", "mps")
CPUINFO = Path("/proc/cpuinfo")
SLOT = "ABLATE_WORKER_SLOT"
"""A local worker's number, by which workers spread over the GPUs."""
RUNS_PER_CARD = 4
"""By default. The models are small, but each process takes some hundred MB of a card for itself."""
NO_BFLOAT16 = (
    "This processor has no bfloat16, and emulating it is slower than float32. Use --set "
    "train.precision=float32, which gives runs with new ids."
)
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
"""For workers. A job's `threads` reach torch alone: other libraries would each take every core."""
_OF_THE_DEVICE = re.compile(
    r"\b(CUDA|HIP|cuDNN)( driver| runtime)? error|\bCU(BLAS|DNN|SOLVER|SPARSE)_STATUS_|busy or unavailable"
    r"|CUDA (unknown error|driver initialization failed)|No CUDA GPUs are available|cudaGetDeviceCount"
    r"|re-initialize CUDA in forked|MPS backend out of memory|AcceleratorError"
)
_OF_THE_RUN = re.compile(
    r"device-side assert|illegal memory access|misaligned address|invalid configuration argument"
    r"|_STATUS_(BAD_PARAM|INVALID_VALUE|NOT_SUPPORTED)"
)


def pick_device(wanted: str) -> str:
    """The torch device for this process. `auto` takes a CUDA card if there is one, and else the CPU."""
    import torch

    cards = torch.cuda.device_count() if wanted in ("auto", "cuda") else 0
    if cards:
        return f"cuda:{int(os.environ.get(SLOT, 0)) % cards}"
    if wanted == "cuda" or (wanted == "mps" and not torch.backends.mps.is_available()):
        raise InputError(
            f"--device {wanted}: PyTorch {torch.__version__} finds no such device. Use cpu or auto."
        )
    return "mps" if wanted == "mps" else "cpu"


def device_fault(error: BaseException) -> Literal["device", "run"] | None:
    """For an error on a GPU, which may break every later call in its process: what is likely to blame."""
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, RuntimeError) and _OF_THE_DEVICE.search(text):
        return "run" if _OF_THE_RUN.search(text) else "device"
    return None


def blames_device(reason: str) -> bool:
    """Whether a failure's stored reason names a fault of the device, and none of the run's own code."""
    return bool(_OF_THE_DEVICE.search(reason)) and not _OF_THE_RUN.search(reason)


def default_workers(device: str, threads: int) -> int:
    workers = max(1, usable_cores() // threads)
    # Importing torch takes seconds, which a machine with no NVIDIA driver is spared.
    if device == "cuda" or (device == "auto" and shutil.which("nvidia-smi")):
        import torch

        return min(workers, RUNS_PER_CARD * torch.cuda.device_count() or workers)
    return workers


def usable_cores() -> int:
    """The cores that this process may use, within its affinity mask and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def hardware(device: str) -> str:
    if device.startswith("cuda"):
        import torch

        return str(torch.cuda.get_device_name(device))
    name = _processor("model name") or platform.processor() or "CPU"
    return f"{name} ({platform.machine()})"


def misfits(bfloat16: bool, device: str) -> list[str]:
    """Warnings about runs that would be needlessly slow here."""
    return [NO_BFLOAT16] if bfloat16 and lacks_bfloat16(device) else []


@cache
def lacks_bfloat16(device: str) -> bool:
    """Whether runs on this device would have to emulate it. Only Linux says what its processor has."""
    on_cpu = device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi"))
    flags = _processor("flags|Features")
    return on_cpu and bool(flags) and "bf16" not in flags


def is_intel() -> bool:
    return _processor("vendor_id") == "GenuineIntel"


def _processor(field: str) -> str:
    found = re.search(rf"^(?:{field})\s*: (.*)", CPUINFO.read_text(), re.M) if CPUINFO.exists() else None
    return found[1] if found else ""


@cache
def versions() -> dict[str, str]:
    from ablate import __version__

    libraries = {name: metadata.version(name) for name in ("torch", "pytorch-lightning", "numpy")}
    return {"ablate": __version__, "python": platform.python_version(), **libraries}
