"""Train one network on composed images and measure it."""

import math
import time

import numpy as np
import torch
from torch import nn
from torch.nn.functional import softplus

from saved_engine.labs.kernel.deep.experiment import NETWORKS, Experiment
from saved_engine.labs.kernel.deep.images import (
    ComposedInputs,
    assign_classes,
    compose,
    fashion_pools,
)
from saved_engine.labs.kernel.deep.networks import build_network
from saved_engine.labs.kernel.deep.results import Score, Trial
from saved_engine.labs.kernel.readouts import line
from saved_engine.labs.kernel.salience import Geometry, measure
from saved_engine.labs.kernel.tasks import Floats, Task
from saved_engine.progress import Progress
from saved_engine.training.loop import seeded

BATCH = 64
INPUTS_PER_ITEM = 20
PROBES_PER_ITEM = 10  # saliences cost the square of this, for every layer


def run_trial(experiment: Experiment, seed: int, device: torch.device, progress: Progress) -> Trial:
    """One repeat: `seed` draws the classes, the images, the weights and the batches."""
    training_pool, test_pool = fashion_pools()
    started = time.perf_counter()
    task, rng = experiment.build_task(), np.random.default_rng(seed)
    classes, every = assign_classes(task.items, rng), np.arange(len(task.items))
    trained_on = np.resize(every[task.train], experiment.inputs)
    training = compose(training_pool, classes, trained_on, experiment.distance, rng)
    fresh = compose(test_pool, classes, every.repeat(INPUTS_PER_ITEM), experiment.distance, rng)
    probes = compose(test_pool, classes, every.repeat(PROBES_PER_ITEM), experiment.distance, rng)
    with seeded(seed, device):
        _, channels, _, width = training.pixels.shape
        network = build_network(experiment.network, channels, width).to(device)
        untrained = _geometries(network, probes, task)
        _train(network, training, experiment, progress)

    progress("measuring", 0, 1)
    sample = slice(INPUTS_PER_ITEM * int(task.train.sum()))
    recalled = _outputs(network, training.pixels[sample])
    outputs, truth = _outputs(network, fresh.pixels), task.targets[fresh.item]
    familiar = task.train[fresh.item]
    return Trial(
        seed=seed,
        training=_score(recalled, task.targets[training.item[sample]], task),
        familiar=_score(outputs[familiar], truth[familiar], task),
        novel=_score(outputs[~familiar], truth[~familiar], task),
        outputs=tuple(outputs.reshape(len(every), -1).mean(axis=1).tolist()),
        untrained=untrained,
        trained=_geometries(network, probes, task),
        seconds=time.perf_counter() - started,
    )


def _train(
    network: nn.Module, inputs: ComposedInputs, experiment: Experiment, progress: Progress
) -> None:
    """Adam, with a learning rate that rises for 15% of the steps and then falls to zero."""
    task, device = experiment.build_task(), next(network.parameters()).device
    pixels = torch.from_numpy(inputs.pixels).to(device, memory_format=torch.channels_last)
    targets = torch.from_numpy(task.targets[inputs.item]).float().to(device)
    rate = NETWORKS[experiment.network].learning_rate
    steps = experiment.epochs * math.ceil(len(pixels) / BATCH)
    optimiser = torch.optim.Adam(network.parameters(), rate, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.15 * steps), (1 - step / steps) / 0.85, 1)
    )
    network.train()
    for _ in range(experiment.epochs):
        for batch in torch.randperm(len(pixels)).split(BATCH):
            output, target = network(pixels[batch])[:, 0], targets[batch]
            loss = (softplus(-target * output) if task.binary else (output - target) ** 2).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            progress("training", schedule.last_epoch, steps, loss=loss.item())


@torch.no_grad()
def _geometries(network: nn.Module, inputs: ComposedInputs, task: Task) -> dict[str, Geometry]:
    """The saliences of each hidden layer's flattened activations."""
    network.eval()
    activations = torch.from_numpy(inputs.pixels).to(next(network.parameters()).device)
    found = {}
    for name, layer in list(network.named_children())[:-1]:
        activations = layer(activations)
        flat = activations.flatten(1).cpu().double().numpy()
        found[name] = measure(flat, task.items[inputs.item], inputs.sources)
    return found


@torch.no_grad()
def _outputs(network: nn.Module, pixels: np.ndarray) -> Floats:
    network.eval()
    device = next(network.parameters()).device
    batches = torch.from_numpy(pixels).split(256)
    return torch.cat([network(batch.to(device))[:, 0] for batch in batches]).cpu().double().numpy()


def _score(outputs: Floats, truth: Floats, task: Task) -> Score:
    if task.binary:
        return Score(float(np.mean((np.sign(outputs * truth) + 1) / 2)))
    fitted = line(truth, outputs)
    if fitted is None:
        return Score(None)
    explained = 1 - np.mean((outputs - truth) ** 2) / truth.var()
    return Score(float(explained), *fitted)
