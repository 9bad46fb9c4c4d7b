"""Choosing a device, what it can do, and living within its memory."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch

from saved_engine.errors import InputError, InputWarning

T = TypeVar("T")
WIDEST_VECTOR = 16  # float32 numbers


@dataclass(frozen=True)
class Abilities:
    """What a type of device can do. Other files ask this, and never test for a GPU's type."""

    names: Callable[[], list[str]]  # of those that are installed, which need not work
    has_bfloat16: Callable[[torch.device], bool]  # in hardware
    chunk: int  # numbers in the inputs of one pass that is no learning step
    has_own_memory: bool = False  # and raises when that runs out; the host's must be spared
    has_float64: bool = True
    records_steps: bool = False  # see `replay`


ABILITIES = {  # in order of preference
    "cuda": Abilities(
        lambda: [f"cuda:{index}" for index in range(torch.cuda.device_count())],
        lambda device: torch.cuda.get_device_capability(device)[0] >= 8,
        chunk=30_000_000,
        has_own_memory=True,
        records_steps=True,
    ),
    "mps": Abilities(
        lambda: ["mps:0"] if torch.backends.mps.is_available() else [],
        lambda _: False,
        chunk=3_000_000,
        has_float64=False,
    ),
    "cpu": Abilities(
        lambda: ["cpu"],
        lambda _: torch.cpu.get_capabilities().get("avx512_bf16", False),
        chunk=300_000,  # about what keeps activations in the cache
    ),
}


def abilities(device: torch.device) -> Abilities:
    return ABILITIES[device.type]


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the first that works."""
    present = [one for kind in ABILITIES.values() for one in kind.names()]
    if name in (None, "auto"):
        return _first_working(*present)
    if (wanted := f"{name}:0" if f"{name}:0" in present else str(name)) not in present:
        raise InputError(f"There is no device '{name}' here. Use one of: {', '.join(present)}.")
    if fault := _fault(wanted):
        raise InputError(f"{fault} Mend its driver, or give --device cpu.")
    return torch.device(wanted)


@cache  # so that it warns once
def _first_working(name: str, *others: str) -> torch.device:
    if others and (fault := _fault(name)):
        warnings.warn(f"{fault} Going on with {others[0]}.", InputWarning, stacklevel=2)
        return _first_working(*others)
    return torch.device(name)


def _fault(name: str) -> str | None:
    """torch also counts cards whose driver is too old, or that it has no kernels for."""
    try:
        torch.ones(1, device=name).add(1).cpu()
    except RuntimeError as error:
        return f"torch cannot use {name}: {str(error).splitlines()[0].rstrip('.')}."
    return None


def safe_to_train(source: torch.Tensor, weight: torch.Tensor, stride: Any) -> torch.Tensor:
    """A convolution's input, in a memory layout in which its weights' gradient is right.

    With channels last, oneDNN writes out of bounds for a strided 1 × 1 convolution that has fewer
    channels than a vector register: https://github.com/uxlfoundation/oneDNN/issues/6035
    """
    if weight.requires_grad and weight.shape[2:].numel() == 1 and weight.shape[1] < WIDEST_VECTOR:
        return source.contiguous() if np.max(stride) > 1 else source
    return source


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


def import_optimisers() -> None:
    """torch's first optimiser imports its compiler, for seconds. Call this while nobody waits."""
    torch.optim.Adam([torch.zeros(1)])


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS has no error of its own for it."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def halving(work: Callable[[int], T], batch: int) -> T:
    """Call `work(batch)`, halving the batch while memory runs out."""
    while batch:
        try:
            return work(batch)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            batch //= 2
    raise InputError("One input does not fit in the device's memory. Try --device cpu.")
