"""Refusing a copy that does not compute what the original does, on the user's own inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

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
    def of(cls, name: str, raws: tuple[Tensor, Tensor], ask: Callable[[Tensor], Tensor]) -> "Trial":
        """`ask` runs the original on raw inputs."""
        try:
            together, alone = answers = tuple(ask(raw).reshape(len(raw), -1) for raw in raws)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{name} fails on inputs of shape {tuple(raws[0].shape[1:])}: {error}. "
                "Check that this is its data, and name any other columns in --ignore-columns. For "
                "images, set the size with --size."
            ) from error
        if not together.isfinite().all():
            raise InputError(f"{name} returns NaN or infinity. Check its weights.")
        if _differ(together[:1], alone):
            raise MixesRows(
                f"The answer of {name} to an input depends on the rest of its batch, so it has no "
                "one decision boundary. Make it ignore other rows: a batch norm needs running "
                "statistics, and a softmax must run over the classes."
            )
        return cls(name, raws, answers)

    def check_copy(self, network: Network) -> None:
        """A final softmax or sigmoid is not copied."""
        for raw, expected in zip(self.raws, self.answers, strict=True):
            try:
                logits = network(network.embed(raw))
            except (RuntimeError, KeyError, IndexError) as error:
                raise self._unlike(str(error).splitlines()[0]) from error
            if not _follows_from(logits, expected):
                raise self._unlike(
                    "its outputs differ; it must end in logits, or in one softmax or sigmoid"
                )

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


def _follows_from(logits: Tensor, outputs: Tensor) -> bool:
    """Whether a model's outputs are these logits, or probabilities, percentages or their logs."""
    both = torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits
    shares = (both.softmax(1), logits.sigmoid())
    pairs = [(logits, outputs), (logits.tanh(), outputs)]
    pairs += [(share, one) for share in shares for one in (outputs, outputs / 100, outputs.exp())]
    return not all(_differ(*pair) for pair in pairs)


def _differ(found: Tensor, expected: Tensor) -> bool:
    allowed = TOLERANCE * max(1.0, float(found.abs().max()))
    return found.shape != expected.shape or not float((found - expected).abs().max()) <= allowed
