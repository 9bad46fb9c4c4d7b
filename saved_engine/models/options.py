"""What a user can say about a model beyond its name. This file needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from saved_engine.data.kinds import Kind
from saved_engine.errors import InputError
from saved_engine.limits import check_side
from saved_engine.options import comma_separated, option, positive, refuse_unused

ORIGIN = "aware"  # the key of a network's config that says how it was trained, and from what


@dataclass(frozen=True)
class ModelOptions:
    weights: str | None = option(None, "safetensors, or a torch checkpoint", metavar="FILE[:KEY]")
    mean: Sequence[float] | None = option(
        None, "of pixels in [0, 1]", type=comma_separated(float), metavar="R,G,B"
    )
    std: Sequence[float] | None = option(
        None, "of pixels in [0, 1]", type=comma_separated(float), metavar="R,G,B"
    )
    size: int | None = option(None, "the side of the images", type=positive, metavar="N")
    max_tokens: int | None = option(None, "cut longer texts", type=positive, metavar="N")
    tokenizer: Any = option(None, "a folder or a hub name, for your own module", metavar="NAME")
    residual_channels: bool = option(
        False, "also cut channels that a residual sum ties together", action="store_true"
    )

    def __post_init__(self) -> None:
        check_side(self.size)

    def require_suited_to(self, kind: Kind) -> None:
        own = (*kind.model_options, "weights", "residual_channels")
        refuse_unused(f"on {kind} data", **{n: to for n, to in vars(self).items() if n not in own})

    def defaulting_to(self, mean: Sequence[float], std: Sequence[float]) -> "ModelOptions":
        return replace(self, mean=self.mean or mean, std=self.std or std)

    def normalisation(self, channels: int) -> dict[str, list[float]]:
        if self.mean is None and self.std is None:
            return {}
        mean, std = list(map(float, self.mean or [0])), list(map(float, self.std or [1]))
        if {len(mean), len(std)} - {1, channels} or min(std) <= 0:
            raise InputError(
                f"--mean and --std each need 1 or {channels} values, and --std must be positive."
            )
        return {"mean": mean, "std": std}
