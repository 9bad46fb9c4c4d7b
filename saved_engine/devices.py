"""Choosing a device, and living within its precision and memory."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch

from saved_engine.errors import InputError

T = TypeVar("T")
WIDEST_VECTOR = 16  # float32 numbers
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def safe_to_train(source: torch.Tensor, weight: torch.Tensor, stride: Any) -> torch.Tensor:
    """A convolution's input, in a memory layout in which its weights' gradient is right.

    With channels last, oneDNN writes out of bounds for a strided 1 × 1 convolution that has fewer
    channels than a vector register: https://github.com/uxlfoundation/oneDNN/issues/6035
    """
    if weight.requires_grad and weight.shape[2:].numel() == 1 and weight.shape[1] < WIDEST_VECTOR:
        return source.contiguous() if np.max(stride) > 1 else source
    return source


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else CUDA, MPS or the CPU, whichever is there first."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {None: present[0], "auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise InputError(f"There is no device '{name}' here. Use one of: {', '.join(present)}.")
    return torch.device(wanted)


def learning_precision(device: torch.device) -> AbstractContextManager[object]:
    """bfloat16 on CUDA, float32 elsewhere. Evidence never runs under this."""
    if device.type == "cuda":
        return torch.autocast("cuda", dtype=torch.bfloat16)
    return torch.autocast("cpu", enabled=False)


def mask_precision(device: torch.device, is_borne: bool) -> AbstractContextManager[object]:
    """As `learning_precision`, and bfloat16 too on a CPU that has it in hardware."""
    if device.type != "cpu" or not is_borne:
        return learning_precision(device)
    native = "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
    wanted = os.environ.get("SAVED_CPU_PRECISION", native)
    return torch.autocast("cpu", torch.bfloat16, enabled=wanted == "bfloat16")


@contextmanager
def exact_float32() -> Iterator[None]:
    """Switch TF32 off: its 1e-3 error would swamp the check of the surgery."""
    backends = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


@cache
def keep_freed_memory() -> None:
    """Let the process hold on to 256 MB of what it frees.

    glibc otherwise returns each step's activations to the kernel and faults them in again, which
    takes up to a quarter of the step.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 256 << 20)
        mallopt(M_MMAP_THRESHOLD, 32 << 20)


def import_optimisers() -> None:
    """torch's first optimiser imports its compiler, for seconds. Call this while nobody waits."""
    torch.optim.Adam([torch.zeros(1)])


def halving(work: Callable[[int], T], batch: int) -> tuple[T, int]:
    """Call `work(batch)`, halving the batch while memory runs out. Returns the size that fitted."""
    while batch:
        try:
            return work(batch), batch
        except RuntimeError as error:
            # MPS has no error of its own for it.
            if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
                raise
            batch //= 2
    raise InputError("One input does not fit in the device's memory. Try --device cpu.")
