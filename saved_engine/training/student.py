"""Fine-tuning some tensors of a network that SAVED holds."""

from collections.abc import Callable, Iterable, Iterator

from torch import Tensor

from saved_engine.models.network import Network
from saved_engine.progress import Progress
from saved_engine.replay import descend
from saved_engine.storage.checkpoints import NO_CHECKPOINT, Checkpoint
from saved_engine.training.loop import scaled_adam, take_steps, warm_up_then_decay
from saved_engine.training.resuming import TrainingState


class Student:
    """A copy of a network, of which the tensors `names` learn."""

    def __init__(self, network: Network, names: Iterable[str], rate: float) -> None:
        names = [name for name in names if network.weights[name].numel()]
        self.network = network.with_tensors({name: network.tensors[name].clone() for name in names})
        self.trained = {name: self.network.weights[name].requires_grad_() for name in names}
        self.optimiser = scaled_adam(self.trained.values(), rate)

    def minimise(
        self,
        losses: Callable[[int, int], Iterator[Tensor]],
        steps: int,
        batch: int,
        stage: str,
        progress: Progress,
        checkpoint: Checkpoint = NO_CHECKPOINT,
        pace: Callable[[int], float] | None = None,
    ) -> Network:
        """`losses(done, batch)` yields the loss of each step that is still to do."""

        def descending(done: int, batch: int) -> Iterator[Tensor]:
            for step, loss in enumerate(losses(done, batch), done):
                loss.backward()
                descend(self.optimiser, (pace or warm_up_then_decay(steps))(step))
                yield loss

        state = TrainingState([self.optimiser], self.trained)
        take_steps(descending, steps, batch, state, stage, progress, checkpoint)
        return self.network.with_tensors({})
