"""Refusing a copy that does not compute what the original does, on the user's own inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from saved_engine.errors import InputError
from saved_engine.models.network import Network

TOLERANCE = 1e-3  # of the largest logit; folding batch norms rounds differently


class MixesRows(InputError):
    """An input's answer changes with the batch that it is in."""


@dataclass(frozen=True)
class Trial:
    """The original's answers to a few inputs: to all at once, and to the first alone."""

    name: str
    raws: tuple[Tensor, Tensor]  # as `Network.embed` takes them
    answers: tuple[Tensor, ...]

    @classmethod
    def of(
        cls,
        name: str,
        module: nn.Module,
        raws: tuple[Tensor, Tensor],
        ask: Callable[[Tensor], Tensor],
    ) -> "Trial":
        """`ask` runs `module` on raw inputs."""
        try:
            together, alone = answers = tuple(ask(raw).reshape(len(raw), -1) for raw in raws)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{name} fails on inputs of shape {tuple(raws[0].shape[1:])}: {error}. "
                "Check that this is the model's data, or set the image size with --size."
            ) from error
        if not together.isfinite().all():
            raise InputError(f"{name} returns NaN or infinity. Check its weights.")
        if _differ(together[:1], alone):
            raise MixesRows(
                f"The answer of {name} to an input depends on the rest of its batch, from "
                f"{_first_to_differ(module, raws, ask)} on, so it has no one decision boundary. "
                "Make it ignore other rows; a batch norm needs running statistics."
            )
        return cls(name, raws, answers)

    def check_copy(self, network: Network) -> None:
        """A final softmax or sigmoid is not copied."""
        for raw, expected in zip(self.raws, self.answers, strict=True):
            try:
                logits = network(network.embed(raw))
            except (RuntimeError, KeyError, IndexError) as error:
                raise self._unlike(str(error).splitlines()[0]) from error
            readings = [logits, logits.softmax(1), logits.log_softmax(1)]
            if logits.shape[1] == 1:
                readings = [logits, logits.sigmoid()]
            if all(_differ(reading, expected) for reading in readings):
                raise self._unlike("its outputs differ")

    def check_cut(self, network: Network) -> None:
        """Each input under a mask of its own, against the network cut by that mask."""
        batch = network.embed(self.raws[0])[:2]
        masks = np.random.default_rng(0).random((len(batch), network.layout.units)) < 0.7
        try:
            features = network.features(batch, torch.tensor(masks).float()[:, None])[:, 0]
            cut = torch.cat([network.cut(m)(batch[at : at + 1]) for at, m in enumerate(masks)])
        except (RuntimeError, IndexError) as error:
            raise self._unlike(f"cutting it fails: {str(error).splitlines()[0]}") from error
        if _differ(cut, network.linear(features, "head")):
            raise self._unlike("cutting units out differs from masking them")

    def _unlike(self, cause: str) -> InputError:
        return InputError(
            f"SAVED cannot copy {self.name} exactly ({cause}). Please report the model."
        )


def _differ(found: Tensor, expected: Tensor) -> bool:
    allowed = TOLERANCE * max(1.0, float(expected.abs().max()))
    return found.shape != expected.shape or not float((found - expected).abs().max()) <= allowed


def _first_to_differ(
    module: nn.Module, raws: tuple[Tensor, Tensor], ask: Callable[[Tensor], Tensor]
) -> str:
    """The first part whose output for the first input changes with the batch."""
    together, each_alone = (_first_rows(module, raw, ask) for raw in raws)
    for place, alone in each_alone.items():
        if place in together and together[place].dim() == alone.dim():
            unpadded = together[place][tuple(map(slice, alone.shape))]
            if unpadded.shape == alone.shape and _differ(unpadded, alone):
                return place
    return "the model's own forward pass"


def _first_rows(
    module: nn.Module, raw: Tensor, ask: Callable[[Tensor], Tensor]
) -> dict[str, Tensor]:
    """Each part's output for the first input, in the order in which the parts end."""
    paths, seen = {part: path for path, part in module.named_modules()}, dict[str, Tensor]()

    def note(part: nn.Module, _: Any, output: Any) -> None:
        if torch.is_tensor(output) and output.shape[:1] == raw.shape[:1] and part in paths:
            place = f"{paths[part] or 'the model'} ({type(part).__name__})"
            seen.setdefault(place, output[0].float().clone())

    with nn.modules.module.register_module_forward_hook(note):
        ask(raw)
    return seen
