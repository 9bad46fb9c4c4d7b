"""Learning steps as CUDA graphs.

A step is hundreds of small kernels, and launching them from Python takes several times as long as
running them. CUDA can record a step once and then launch all of it in one call.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from typing import Any

import torch
from torch import Tensor

from saved_engine.devices import abilities

Number = float | Tensor  # a float that a recording reads from the device


def replayed(step: Callable[..., Tensor], device: torch.device) -> Callable[..., Tensor]:
    """`step`, faster on CUDA and unchanged elsewhere.

    It must change its state in place and never read from the device. Its arguments are floats,
    tensors and dataclasses of tensors; each combination of shapes gets a recording of its own.
    """
    return _Player(step, device) if abilities(device).records_steps else step


def descend(optimiser: torch.optim.Optimizer, pace: Number) -> None:
    """One step at this share of each group's "peak" learning rate, recorded or not."""
    for group in optimiser.param_groups:
        group["lr"], group["capturable"] = group["peak"] * pace, isinstance(pace, Tensor)
    optimiser.step()
    optimiser.zero_grad()


@dataclass(frozen=True, eq=False)
class _Recording:
    graph: torch.cuda.CUDAGraph
    slots: list[Tensor]  # where the graph reads its arguments
    result: Tensor

    def play(self, values: list[Number]) -> Tensor:
        for slot, value in zip(self.slots, values, strict=True):
            if isinstance(value, Tensor):
                slot.copy_(value)
            else:
                slot.fill_(value)
        self.graph.replay()
        return self.result.clone()


class _Player:
    def __init__(self, step: Callable[..., Tensor], device: torch.device) -> None:
        self.step, self.device, self.cuda = step, device, torch.get_device_module(device)
        self.stream, self.memory = self.cuda.Stream(device), self.cuda.graph_pool_handle()
        self.recordings: dict[tuple[Any, ...], _Recording] = {}

    def __call__(self, *args: Any) -> Tensor:
        values = list(_numbers(args))
        shapes = tuple(getattr(value, "shape", None) for value in values)
        with self.cuda.device(self.device):
            if shapes in self.recordings:
                return self.recordings[shapes].play(values)
            result = self._rehearse(args)
            self.recordings[shapes] = self._record(args)
            return result

    def _rehearse(self, args: tuple[Any, ...]) -> Tensor:
        """A real step, in which the optimiser and the libraries set themselves up."""
        self.stream.wait_stream(self.cuda.current_stream())
        with self.cuda.stream(self.stream):
            result = self.step(*args)
        self.cuda.current_stream().wait_stream(self.stream)
        return result

    def _record(self, args: tuple[Any, ...]) -> _Recording:
        """Recording runs nothing, so it does not count as a step."""
        own = tuple(
            torch.tensor(arg, device=self.device) if isinstance(arg, float) else copy.deepcopy(arg)
            for arg in args
        )
        graph = self.cuda.CUDAGraph()
        with self.cuda.graph(graph, self.memory, self.stream):
            result = self.step(*own)
        return _Recording(graph, list(_numbers(own)), result)


def _numbers(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from _numbers(part)
    elif is_dataclass(value):
        yield from _numbers(tuple(vars(value).values()))
    elif value is not None:
        yield value
