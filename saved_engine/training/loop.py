"""The one loop that trains weights: of references, aware models, compact networks and repairs."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from saved_engine.devices import halving, safe_to_train
from saved_engine.errors import InputError
from saved_engine.precision import TRIAL_INPUTS, learning_precision
from saved_engine.progress import Progress
from saved_engine.replay import descend
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training.resuming import TrainingState

SORTING_WINDOW = 16  # batches whose rows are regrouped by length
REPORT_EVERY = 10
LONGEST = 5
LEAST_GAINS = (0.002, 0.01)  # in accuracy and in loss, for an epoch to count as an improvement
LEAST_SCALE = 0.02  # so that a tensor of zeros can move too


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch: int
    weight_decay: float = 0.01


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the CPU and `device` for the block, and give the caller's random state back afterwards.

    `torch.manual_seed` would also seed every other card.
    """
    cards = [device] if device and device.type != "cpu" else []
    with torch.random.fork_rng(cards, device_type=cards[0].type if cards else "cpu"):
        torch.default_generator.manual_seed(seed)
        for card in cards:
            with torch.accelerator.device_index(card.index):
                torch.get_device_module(card).manual_seed(seed)
        yield


@contextmanager
def _safe_convolutions(module: nn.Module) -> Iterator[None]:
    def hook(layer: Any, given: tuple[Tensor]) -> Tensor:
        return safe_to_train(given[0], layer.weight, layer.stride)

    with ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d):
                hooks.enter_context(layer.register_forward_pre_hook(hook))
        yield


def fit(
    module: nn.Module,
    logits_of: Callable[[np.ndarray], Tensor],
    labels: np.ndarray,
    lengths: np.ndarray,
    schedule: Schedule,
    progress: Progress,
    seed: int,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    validation: int = 0,
) -> int:
    """Minimise cross-entropy over the rows `0 … len(labels) − 1`, which `logits_of` takes.

    The last `validation` rows are only watched. With any, the rate stays at its peak while they
    improve, for up to `LONGEST` times the schedule's epochs. Returns the epochs that it took.
    """
    learned, watched = np.split(np.arange(len(labels)), [len(labels) - validation])

    def epoch(rng: np.random.Generator) -> Iterator[np.ndarray]:
        return batches_of_like_length(rng.permutation(learned), lengths, schedule.batch, rng)

    device = next(module.parameters()).device
    each, wanted = len(list(epoch(np.random.default_rng(seed)))), torch.tensor(labels)
    usual, most = schedule.epochs, schedule.epochs * (LONGEST if validation else 1)
    patience = math.ceil(usual / 3)  # epochs; and as many again for the rate to decay
    optimiser = torch.optim.AdamW(
        [{"params": module.parameters(), "peak": schedule.learning_rate}],
        weight_decay=schedule.weight_decay,
        fused=True,
    )
    best, improved, last = torch.full([2], -math.inf), torch.tensor(0), torch.tensor(most)

    def pace(step: int) -> float:
        if not validation:
            return warm_up_then_decay(usual * each)(step)
        return min((step + 1) / (0.1 * usual * each + 1), 1, (int(last) - step / each) / patience)

    @torch.no_grad()
    def validate(done: int, batch: int) -> None:
        module.eval()
        parts = np.array_split(watched, 1 + validation // batch)
        logits = torch.cat([*map(logits_of, parts)]).cpu()
        module.train()
        right = (logits.argmax(1) == wanted[watched]).float().mean()
        scores = torch.stack([right, -F.cross_entropy(logits, wanted[watched])])
        if (gains := scores > best + torch.tensor(LEAST_GAINS)).any():
            best[gains] = scores[gains]
            improved.fill_(done)
        elif done >= max(int(improved) + patience, usual - patience):
            last.fill_(done + patience)

    def trial() -> Tensor:
        module.eval()
        rows = np.random.default_rng(seed).permutation(learned)[:TRIAL_INPUTS]
        return torch.cat([*map(logits_of, rows[:, None])])

    precision = learning_precision(device, trial, may_gain=device.type != "cpu")

    def losses(done: int, fitting: int) -> Iterator[Tensor]:
        module.train()
        rng = np.random.default_rng(seed)
        batches = (rows for _ in range(most) for rows in epoch(rng))
        for step, rows in islice(enumerate(batches), done, None):
            if step >= last * each:
                return
            for part in np.array_split(rows, min(schedule.batch // fitting, len(rows) // 2)):
                with precision():
                    loss = F.cross_entropy(logits_of(part), wanted[part].to(device))
                (loss * (len(part) / len(rows))).backward()
            nn.utils.clip_grad_norm_(module.parameters(), 1.0)
            descend(optimiser, pace(step))
            if validation and (step + 1) % each == 0 and (step + 1) // each <= last - patience:
                validate((step + 1) // each, fitting)
            yield loss

    with _safe_convolutions(module):
        watch = {"best scores": best, "improved epoch": improved, "last epoch": last}
        state = TrainingState([optimiser], module.state_dict() | watch)
        take_steps(losses, most * each, schedule.batch, state, "Training", progress, checkpoint)
    module.eval()
    return int(last)


def take_steps(
    losses: Callable[[int, int], Iterator[Tensor]],
    steps: int,
    batch: int,
    state: TrainingState,
    stage: str,
    progress: Progress,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> None:
    """`losses(done, batch)` takes each step that is still to do, and yields its loss.

    When memory runs out, it is called again with half the batch.
    """
    done = state.resume(saved) if (saved := checkpoint.resume()) else 0

    def go_on(fitting: int) -> None:
        nonlocal done
        for optimiser in state.optimisers:  # a step that ran out of memory leaves some of its work
            optimiser.zero_grad()
            if not done:
                optimiser.state.clear()
        for loss in losses(done, max(2, fitting)):
            done += 1
            is_reported = done % REPORT_EVERY == 0 or done == steps
            metrics = {"loss": finite(loss, stage, done)} if is_reported else {}
            with checkpoint.safe_point(partial(state.arrays, done)):
                progress(stage, done, steps, **metrics)

    halving(go_on, batch)


def scaled_adam(weights: Iterable[Tensor], rate: float) -> torch.optim.Optimizer:
    """`rate` is a share of each tensor's root mean square: folded norms leave unlike scales."""
    groups = [
        {
            "params": [one],
            "peak": rate * max(LEAST_SCALE, float(one.detach().square().mean()) ** 0.5),
        }
        for one in weights
    ]
    return torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)


def divergence(logits: Tensor, target: Tensor, temperature: float = 1.0) -> Tensor:
    """The distillation loss: the mean KL divergence from the target's probabilities."""
    own, wanted = ((one / temperature).log_softmax(1) for one in (logits, target))
    return F.kl_div(own, wanted, reduction="sum", log_target=True) / max(1, len(logits))


def warm_up_then_decay(steps: int) -> Callable[[int], float]:
    return lambda step: min((step + 1) / (0.1 * steps + 1), 1 - step / steps)


def batches_of_like_length(
    rows: np.ndarray, lengths: np.ndarray, batch: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), batch * SORTING_WINDOW):
        window = rows[start : start + batch * SORTING_WINDOW]
        window = window[np.argsort(lengths[window], kind="stable")]
        parts = np.array_split(window, math.ceil(len(window) / batch))
        yield from (parts[at] for at in rng.permutation(len(parts)) if len(parts[at]) > 1)


def finite(loss: Tensor, stage: str, step: int) -> float:
    value = float(loss.detach())
    if not math.isfinite(value):
        raise InputError(
            f"{stage} stopped at step {step}: the loss or its gradient became NaN or infinite. "
            "Check the model's weights and the scale of its inputs."
        )
    return value


def shifted(images: Tensor, *, mirror: bool = False) -> Tensor:
    """Each image moved by up to a twelfth of its side and, if asked, mirrored half the time."""
    count, _, height, width = images.shape
    reach, device = max(1, height // 12), images.device
    padded = F.pad(images, (reach,) * 4, mode="replicate").movedim(1, -1)
    down, across = torch.randint(2 * reach + 1, (2, count, 1), device=device)
    rows = down + torch.arange(height, device=device)
    columns = across + torch.arange(width, device=device)
    if mirror:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    each = torch.arange(count, device=device)[:, None, None]
    return padded[each, rows[:, :, None], columns[:, None]].movedim(-1, 1)
