"""A stand-in for a GPU. Its tensors hold CPU values, and follow CUDA's rules.

It refuses to mix devices, has its own random numbers and autocast lists, runs out of memory on
request, and records and replays graphs. It says nothing of speed, or of CUDA's own kernels.

Importing it changes torch for good, so it is a plugin for a pytest of its own:

    python -m pytest -p tests.devices.stand_in tests/devices/test_on_a_gpu.py
"""

import math
import re
from collections import Counter
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import Mock

import torch
from torch.utils import backend_registration

from saved_engine import devices

aten, NAME = torch.ops.aten, "standin"
CPU = torch.device("cpu")
FACTORIES = """empty.memory_format empty_strided arange arange.start arange.start_step eye eye.m
    zeros ones full rand randn randint randint.low randperm linspace scalar_tensor"""
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
MOVING = {aten.copy_, aten._to_copy}


@dataclass
class Card:
    largest: float = math.inf  # bytes that one new tensor may take
    refusals: int = 0
    launches: Counter = field(default_factory=Counter)  # by operation; a replay is one
    recording: "Graph | None" = None
    generator: torch.Generator = field(default_factory=torch.Generator)


CARD = Card()


class Held(torch.Tensor):
    """A tensor on the stand-in. `kept` has its values."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        held = torch.Tensor._make_wrapper_subclass(
            cls,
            inner.shape,
            inner.stride(),
            inner.storage_offset(),
            None,
            inner.dtype,
            device=DEVICE,
        )
        held.kept = inner
        return held

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return launch(op, *args, **kwargs or {})

    def __repr__(self):
        return f"Held({self.kept})"

    def __deepcopy__(self, memo):
        return self.detach().clone()

    def numpy(self):
        raise TypeError("Use Tensor.cpu() to copy the tensor to host memory first.")

    def tolist(self):
        return self.cpu().tolist()

    def data_ptr(self):
        return self.kept.data_ptr()

    def untyped_storage(self):
        return self.kept.untyped_storage()


def each(change, value):
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, list | tuple) and not isinstance(value, torch.Size):
        return type(value)([each(change, one) for one in value])
    return {k: each(change, v) for k, v in value.items()} if isinstance(value, dict) else value


def tensors_in(*values):
    found = []
    each(found.append, values)
    return found


def unwrapped(tensor):
    return tensor.kept if isinstance(tensor, Held) else tensor


@cache
def traits(op):
    """Whether it waits for the device, whether it draws numbers, and which arguments it writes."""
    tags, arguments = set(op.tags), op._schema.arguments
    waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & tags
    written = [at for at, one in enumerate(arguments) if one.alias_info and one.alias_info.is_write]
    return bool(waits), torch.Tag.nondeterministic_seeded in tags, written


def launch(op, *args, **kwargs):
    given, family = tensors_in(args, kwargs), op.overloadpacket
    on_host = [one for one in given if not isinstance(one, Held) and one.dim()]
    # Only copies cross over, and indices that a tensor on the device is given.
    strays = on_host
    if family in INDEXING:
        strays = [one for one in tensors_in(args[0], args[2:]) if any(one is h for h in on_host)]
    if strays and family not in MOVING:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {op}.")
    leaves = kwargs.get("device") == CPU
    waits, _, written = traits(op)
    if family in INDEXING:
        waits = any(index.dtype == torch.bool for index in tensors_in(args[1]))
    crosses = on_host or leaves or (family in MOVING and not all(type(t) is Held for t in given))
    if CARD.recording and (waits or crosses):
        raise RuntimeError(f"Operation not permitted when stream is capturing: {op}.")

    inner, options = each(unwrapped, args), each(unwrapped, kwargs)
    if options.get("device"):
        options["device"] = CPU
    if CARD.recording:
        changed = tensors_in([inner[at] for at in written])
        CARD.recording.overwritten += [(one, one.clone()) for one in changed]
    result = compute(op, inner, options)
    CARD.launches[family.__name__] += 1
    if CARD.recording and not op.is_view:
        CARD.recording.steps.append((op, inner, options, result))
    if leaves:
        return result
    if written:
        own = {id(unwrapped(one)): one for one in given}
        return each(lambda one: reshaped(own[id(one)]) if id(one) in own else Held(one), result)
    return each(Held if op.is_view else allocated, result)


def compute(op, args, kwargs):
    own_numbers = torch.random.fork_rng([], device_type="cpu") if traits(op)[1] else None
    with own_numbers or nullcontext(), torch._C._AutoDispatchBelowADInplaceOrView():
        if own_numbers:
            torch.set_rng_state(CARD.generator.get_state())
        result = op(*args, **kwargs)
        if own_numbers:
            CARD.generator.set_state(torch.get_rng_state())
    return result


def allocated(inner):
    if inner.nbytes > CARD.largest:
        CARD.refusals += 1
        raise torch.OutOfMemoryError("The stand-in is out of memory.")
    return Held(inner)


def reshaped(held):
    """After an operation in place, such as `squeeze_`."""
    inner = unwrapped(held)
    if (held.shape, held.stride()) != (inner.shape, inner.stride()):
        with torch._C._DisableTorchDispatch(), torch._C._PreserveDispatchKeyGuard():
            torch._C._set_meta_in_tls_dispatch_include(True)
            held.as_strided_(inner.shape, inner.stride(), inner.storage_offset())
    return held


@dataclass
class Graph:
    """A replay repeats the same operations on the same memory, with the same Python numbers."""

    steps: list = field(default_factory=list)
    overwritten: list = field(default_factory=list)

    @torch.no_grad()
    def replay(self):
        CARD.launches["replay"] += 1
        for op, args, kwargs, result in self.steps:
            again = tensors_in(compute(op, args, kwargs))
            for place, values in zip(tensors_in(result), again, strict=True):
                if place.data_ptr() != values.data_ptr():
                    place.copy_(values)


class Module(backend_registration._DummyBackendModule):
    """As much of `torch.cuda` as SAVED calls."""

    CUDAGraph, Stream, current_stream, graph_pool_handle = Graph, Mock(), Mock(), Mock()
    device = stream = nullcontext

    @contextmanager
    def graph(self, graph, pool, stream):
        """CUDA runs nothing while it records, so whatever ran here is undone."""
        CARD.recording, numbers = graph, CARD.generator.get_state()
        try:
            yield
        finally:
            CARD.recording = None
            CARD.generator.set_state(numbers)
            while graph.overwritten:
                place, values = graph.overwritten.pop()
                place.copy_(values)

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def get_rng_state(self, device):
        return CARD.generator.get_state()

    def set_rng_state(self, state, device):
        CARD.generator.set_state(state)

    def manual_seed(self, seed):
        CARD.generator.manual_seed(seed)


def autocast(op, policy, *args, **kwargs):
    def is_cast(one):
        return isinstance(one, Held) and one.dtype in (torch.float32, torch.bfloat16)

    is_narrow = all(one.itemsize == 2 for one in tensors_in(args, kwargs) if is_cast(one))
    is_low = policy == "LOWER_PRECISION_FP" or (policy == "PROMOTE" and is_narrow)
    dtype = torch.bfloat16 if is_low else torch.float32
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
    with torch._C._ExcludeDispatchKeyGuard(keys):
        args, kwargs = each(lambda one: one.to(dtype) if is_cast(one) else one, (args, kwargs))
        return op(*args, **kwargs)


def operation(name, overload=""):
    return getattr(getattr(aten, name), overload or "default")


def register():
    """Returns the libraries, whose kernels last only as long as they do."""
    backend_registration._setup_privateuseone_for_python_backend(NAME, Module())
    torch.autograd.set_multithreading_enabled(False)  # the device has no thread of its own
    torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor` then copies to the device
    kernels, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    for op in (operation(*name.split(".")) for name in FACTORIES.split()):
        kernels.impl(op, partial(launch, op), "PrivateUse1")
    others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
    for policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        listed = re.search(rf"#define AT_FORALL_{policy}\(_\)(.*?)\n\n", header, re.DOTALL)[1]
        for op in (operation(*name) for name in re.findall(r"_\((\w+)(?:, (\w+))?\)", listed)):
            kernels.impl(op, partial(autocast, op, policy), "AutocastPrivateUse1")
    like_cuda = replace(
        devices.ABILITIES["cuda"], names=lambda: [f"{NAME}:0"], has_bfloat16=lambda _: True
    )
    devices.ABILITIES = {NAME: like_cuda} | devices.ABILITIES
    return kernels, others


LIBRARIES, DEVICE = register(), torch.device(NAME, 0)
