"""The experiments' machinery. Nothing here asserts that the paper's trends appear."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx

from saved_engine.labs.kernel import salience, tasks
from saved_engine.labs.kernel.deep import images, runner
from saved_engine.labs.kernel.deep.experiment import NETWORKS, Experiment
from saved_engine.labs.kernel.deep.networks import build_network
from saved_engine.labs.kernel.deep.results import RECOGNISED, Score, stored_experiments
from saved_engine.labs.kernel.deep.sweeps import SHIPPED, findings, load_sweeps


def test_the_pools_share_no_image():
    training, test = ({image.tobytes() for image in pool.pixels} for pool in images.fashion_pools())
    assert len(test) > 2000
    assert not training & test


def test_an_input_shows_its_items_classes_at_the_right_places():
    pool, rng, items = images.fashion_pools()[1], np.random.default_rng(0), tasks.grid(9, 9)
    classes = images.assign_classes(items, rng)
    inputs = images.compose(pool, classes, np.arange(81).repeat(20), 4, rng)
    assert len(np.unique(classes, axis=0)) == 81
    assert (pool.classes[inputs.sources] == classes[inputs.item]).all()
    assert [len(set(column)) for column in inputs.sources.T] == [1620, 1620]
    assert (inputs.pixels[:, 0, :, :14] == pool.pixels[inputs.sources[:, 0]]).all()
    assert (inputs.pixels[:, 1, :, 4:] == pool.pixels[inputs.sources[:, 1]]).all()
    assert not inputs.pixels[:, 1, :, :4].any()


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("channels", "width"), [(2, 14), (3, 23)])
def test_a_network_has_its_measured_layer_and_one_output(name, channels, width):
    network = build_network(name, channels, width)
    assert NETWORKS[name].representation in dict(network.named_children())
    assert network(torch.rand(5, channels, 14, width)).shape == (5, 1)


@pytest.mark.parametrize(
    ("distance", "single", "with_noise"), [(0, 0.480, 0.203), (14, 0.498, 0.232)]
)
def test_salience_of_the_untrained_convnet(distance, single, with_noise):
    """The reference figures are for all images, not only the clear ones."""
    pool, items, found = images.small_images(), tasks.grid(9, 9), []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        classes = np.stack([rng.permutation(10)[column] for column in items.T], axis=1)
        inputs = images.compose(pool, classes, np.arange(81).repeat(8), distance, rng)
        with torch.no_grad():
            layers = build_network("convnet", 2, 14 + distance)[:3]
            features = layers(torch.from_numpy(inputs.pixels)).flatten(1).double().numpy()
        geometry = salience.measure(features, items[inputs.item], inputs.sources)
        diagonal = np.array([*geometry.kappa[:2], (features**2).sum(axis=1).mean()])
        found.append([geometry.saliences[0], salience.from_kappa(diagonal)[0]])
    assert np.mean(found, axis=0) == approx([single, with_noise], abs=0.03)


def test_training_learns_reports_progress_and_is_stored(store):
    experiment, reports = Experiment(task="CD-1", inputs=3000, epochs=2), []
    result = runner.run_experiment(
        store, experiment, lambda *_, **more: reports.append(more), "cpu"
    )
    losses = [report["loss"] for report in reports if report]
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) / 2
    assert result.measures["familiar_accuracy"][0] > 0.9
    assert experiment in stored_experiments(store)
    assert runner.run_experiment(store, experiment, lambda *_, **__: 1 / 0).trials == result.trials


def test_shipped_networks_read_their_training_items_well(store):
    shipped = {each.experiment: each for sweep in load_sweeps(store).values() for each in sweep}
    assert list(shipped) == SHIPPED
    for result in shipped.values():
        assert min(trial.familiar.quality for trial in result.trials) >= RECOGNISED
        assert len(result.trials) == result.experiment.repeats >= 3


@pytest.mark.parametrize(
    ("familiar", "novel", "word"),
    [(0.97, 0.5, "shrinks"), (0.97, 0.95, "generalises"), (0.6, 0.3, "inconclusive")],
)
def test_a_flat_slope_counts_only_if_familiar_items_are_read(store, familiar, novel, word):
    result = load_sweeps(store)["size"][0]
    trial = replace(result.trials[0], familiar=Score(familiar, familiar), novel=Score(0.5, novel))
    assert replace(result, trials=(trial,)).verdict()[0] == word


@pytest.mark.parametrize(
    ("accuracies", "status"),
    [([0.1, 0.2], "shown"), ([0.1, 0.9], "mixed"), ([0.8, 0.9], "not shown")],
)
def test_a_finding_follows_the_measurements(store, accuracies, status):
    sweeps = load_sweeps(store)
    far = sweeps["context-distance"][-1]
    trials = tuple(replace(far.trials[0], novel=Score(accuracy)) for accuracy in accuracies)
    sweeps["context-distance"][-1] = replace(far, trials=trials)
    assert findings(sweeps)["status"].iloc[-1] == status
