"""What a method finds, and the components that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from saved_engine.masks.baselines import weight_statistics
from saved_engine.masks.heads import Heads
from saved_engine.masks.overlap import jaccard, shared_costs, worst_pair
from saved_engine.models.network import Network

RESIDENT_BYTES = 2 << 30


@dataclass(frozen=True, eq=False)
class WeightChange:
    """What is added to a tensor, in a byte for each entry of the columns that change."""

    steps: np.ndarray  # [row, column that changes] int8
    scales: np.ndarray  # [row, 1]
    columns: np.ndarray  # [column] bool

    @classmethod
    def of(cls, change: np.ndarray) -> "WeightChange":
        matrix = change.reshape(len(change), -1)
        columns, scales = matrix.any(0), np.abs(matrix).max(1, keepdims=True) / np.float32(127)
        steps = (matrix[:, columns] / scales.clip(1e-30)).round().astype(np.int8)
        return cls(steps, scales, np.asarray(columns))

    def added_to(self, tensor: torch.Tensor) -> torch.Tensor:
        columns = torch.as_tensor(np.flatnonzero(self.columns), device=tensor.device)
        change = tensor.new_tensor(self.steps * self.scales)
        return tensor.reshape(len(tensor), -1).index_add(1, columns, change).view(tensor.shape)


@dataclass(frozen=True, eq=False)
class Decomposition:
    masks: np.ndarray  # [class, unit] bool
    heads: Heads
    # Unstructured pruning: tensor name → bool [class, ...]. The masks are then all ones.
    weight_masks: dict[str, np.ndarray] = field(default_factory=dict)
    # Components fine-tuned after the cut: class index → their changed tensors.
    tuned: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)
    # Refitted weights: class index → what is added to the uncut network's tensors.
    changes: dict[int, dict[str, WeightChange]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.masks)

    def masked(self, reference: Network, index: int) -> Network:
        """Class `index`'s network before surgery: run it with its mask as gates."""
        zeroed = {
            name: reference.tensors[name] * torch.as_tensor(keep[index], device=reference.device)
            for name, keep in self.weight_masks.items()
        }
        own = self.changes.get(index, {})
        changed = zeroed | {name: own[name].added_to(reference.weights[name]) for name in own}
        return self.heads.on(reference.with_tensors(changed) if changed else reference, index)

    def component(self, reference: Network, index: int) -> Network:
        """A self-contained dense network with one output."""
        own = self.tuned.get(index, {})
        tuned = {name: torch.tensor(value, device=reference.device) for name, value in own.items()}
        cut = self.masked(reference, index).cut(self.masks[index])
        return cut.with_tensors(tuned) if tuned else cut

    def components(self, reference: Network) -> Sequence[Network]:
        """A list or, if they would not fit in memory together, a sequence that cuts on demand."""
        each = _OnDemand(self, reference)
        fits = 4 * reference.layout.parameters(self.masks).sum() <= RESIDENT_BYTES
        return list(each) if fits else each

    def size_and_overlap(self, reference: Network) -> tuple[float, float]:
        """Of the largest component, and of the worst pair."""
        layout = reference.layout
        kept, shared = layout.parameters(self.masks), shared_costs(self.masks, layout)
        if self.weight_masks:
            kept = kept - self.zeroed_weights
            shared = weight_statistics(reference, self.weight_masks)["shared"]
        overlaps = jaccard(shared.sum(0))
        return float(kept.max() / layout.total), float(overlaps[worst_pair(overlaps)])

    @property
    def zeroed_weights(self) -> np.ndarray:
        """[class] how many weights unstructured pruning has set to zero."""
        zeroed = [(~keep).reshape(len(self), -1).sum(1) for keep in self.weight_masks.values()]
        return sum(zeroed, np.zeros(len(self), int))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "masks": self.masks,
            "head_weight": self.heads.weight,
            "head_bias": self.heads.bias,
            **{f"weights:{name}": np.packbits(keep) for name, keep in self.weight_masks.items()},
            **{f"tuned:{k}:{n}": v for k, own in self.tuned.items() for n, v in own.items()},
        }

    def changes_to_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{part}:{index}:{name}": values
            for index, own in self.changes.items()
            for name, change in own.items()
            for part, values in vars(change).items()
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], reference: Network) -> "Decomposition":
        found = cls(arrays["masks"], Heads(arrays["head_weight"], arrays["head_bias"]))
        for key, values in arrays.items():
            match key.split(":"):
                case ["weights", name]:
                    shape = (len(found), *reference.weights[name].shape)
                    bits = np.unpackbits(values, count=int(np.prod(shape)))
                    found.weight_masks[name] = bits.reshape(shape).astype(bool)
                case ["tuned", index, name]:
                    found.tuned.setdefault(int(index), {})[name] = values
                case ["steps", index, name]:
                    more = (arrays[f"{part}:{index}:{name}"] for part in ("scales", "columns"))
                    found.changes.setdefault(int(index), {})[name] = WeightChange(values, *more)
        return found


@dataclass(frozen=True, eq=False)
class _OnDemand(Sequence[Network]):
    found: Decomposition
    reference: Network

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, index: Any) -> Any:
        return self.found.component(self.reference, range(len(self))[index])
