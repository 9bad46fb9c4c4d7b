"""In two dimensions a ball can be enumerated densely, which makes an oracle for the solver."""

import json
from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn

import saved_engine
from saved_engine.cli import main
from saved_engine.components import piecewise, solver
from saved_engine.components.piecewise import Box, Layer
from saved_engine.components.proofs import SUBJECTS, VerifyOptions, obstacle, unsupported
from saved_engine.components.proving import Prover
from saved_engine.components.solver import decide
from saved_engine.errors import InputError
from saved_engine.models.loading import load_model
from saved_engine.models.network import Batch
from saved_engine.models.options import ModelOptions
from saved_engine.pipeline.loaded_run import LoadedRun
from saved_engine.pipeline.scoring import scores_of
from tests import tiny

SIDE = 201
SQUARE = Box(-np.ones(2), np.ones(2))


def grid(box):
    axes = (np.linspace(*ends, SIDE) for ends in zip(box.lower, box.upper, strict=True))
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)


def outputs(network, points):
    """Each layer's, before its ReLU."""
    found = []
    for layer in network:
        found.append(points @ layer.weight.T + layer.bias)
        points = np.maximum(found[-1], 0)
    return found


def random_network(seed, widths=(2, 10, 8, 1)):
    rng = np.random.default_rng(seed)
    shapes = zip(widths[1:], widths, strict=False)
    return [Layer(rng.normal(size=shape), rng.normal(size=shape[0]) / 2) for shape in shapes]


def decided(network, shift, seconds=20, believe=True):
    gap = piecewise.weighted(network, np.ones(1), shift)
    return solver.decide(
        [gap], SQUARE, lambda point: believe and outputs(gap, point)[-1][0] > 0, seconds
    )


@pytest.mark.parametrize("seed", range(10))
def test_bounds_hold_all_over_the_box(seed):
    network = random_network(seed, (2, 9, 0 if seed == 0 else 7, 5, 3))
    spans = piecewise.bounds(network, SQUARE)
    for span, values in zip(spans, outputs(network, grid(SQUARE)), strict=True):
        assert (span.lower - 1e-9 <= values).all() and (values <= span.upper + 1e-9).all()


def test_the_solver_finds_the_maximum_that_enumeration_finds():
    solved = Counter()
    for seed in range(8):
        network = random_network(seed)
        values = outputs(network, grid(SQUARE))[-1].reshape(SIDE, SIDE)
        between = sum(np.abs(np.diff(values, axis=axis)).max() for axis in (0, 1))
        above, below = (decided(network, -values.max() + by) for by in (1e-3, -between))
        assert (above.status, below.status) == ("counterexample", "verified")
        solved.update(one.status for one in (above, below) if one.programs)
    assert solved["verified"] >= 4 and solved["counterexample"] >= 2  # not by bounds alone


def test_no_proof_is_claimed_without_time_or_against_the_real_network():
    network = random_network(1)
    highest = outputs(network, grid(SQUARE))[-1].max()
    assert decided(network, -highest - 0.2).programs == 1
    assert decided(network, -highest - 0.2, seconds=1e-9).status == "timed out"
    assert decided(network, -highest + 0.2, believe=False).status == "too close"


@pytest.fixture(scope="module")
def plane(made):
    store, data = made("mlp").store, tiny.blobs(600, classes=3, features=2)
    module = tiny.shaken(
        lambda: nn.Sequential(
            *(nn.Linear(2, 14), nn.ReLU(), nn.BatchNorm1d(14)),
            *(nn.Linear(14, 12), nn.ReLU(), nn.Linear(12, 3)),
        )
    )
    optimiser = torch.optim.Adam(module.parameters(), 0.03)
    points, labels = torch.tensor(data.items), torch.tensor(data.label_indices(data.classes))
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(points), labels).backward()
        optimiser.step()
    return saved_engine.decompose(module, data, labels="in-order", store=store, **tiny.QUICK)


def test_each_subject_agrees_with_enumeration_on_the_real_networks(plane):
    live, radius = LoadedRun.of(plane), 0.7
    proofs = saved_engine.verify(plane, radius, samples=16)["proofs"]

    def answers(subject, centre, points):
        networks = [live.model.network] if subject == "reference" else live.components
        scores = scores_of(networks, Batch(torch.tensor(np.vstack([centre, points])).float()))
        own = int(scores[0].argmax())
        fires = scores[:, own] > float(plane.thresholds[own])
        return fires if subject == "detector" else scores.argmax(1)

    for proof in proofs:
        centre = plane.data.items[proof["row"]].astype(float)
        said = answers(proof["subject"], centre, grid(Box(centre - radius, centre + radius)))
        assert proof["status"] == ("verified" if (said == said[0]).all() else "counterexample")
        if witness := proof["counterexample"]:
            assert np.abs(witness - centre).max() <= radius + 1e-12
            assert len(set(answers(proof["subject"], centre, witness).tolist())) == 2
    seen = {(proof["subject"], proof["status"]) for proof in proofs}
    assert seen == {(one, end) for one in SUBJECTS for end in ("verified", "counterexample")}


@pytest.mark.parametrize("kept", [1.0, 0.5, 0.0])
def test_matrices_compute_what_a_cut_image_network_does(kept, store):
    module = tiny.shaken(
        lambda: nn.Sequential(
            *(nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(768, 9), nn.BatchNorm1d(9), nn.ReLU()),
            *(nn.Linear(9, 8), nn.ReLU(), nn.BatchNorm1d(8), nn.Linear(8, 3)),
        )
    )
    options = ModelOptions(mean=[0.4, 0.5, 0.6], std=[0.2, 0.3, 0.25])
    network = load_model(module, tiny.images(4), store, options).network
    assert obstacle(network.config) is None
    cut = network.cut(np.random.default_rng(0).random(network.layout.units) < kept)
    tensors = {name: tensor.numpy() for name, tensor in cut.tensors.items()}
    points = torch.rand(5, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    actual = outputs(piecewise.as_mlp(network.config, tensors, 768), points.flatten(1).numpy())[-1]
    np.testing.assert_allclose(actual, cut(Batch(points)), atol=1e-4)


def test_a_ball_of_pixels_stays_within_zero_and_one(run_of):
    box = Prover(LoadedRun.of(run_of("resnet")), (3,)).ball(np.array([0.0, 0.5, 1.0]), 0.25)
    assert (box.lower.tolist(), box.upper.tolist()) == ([0, 0.25, 0.75], [0.25, 0.75, 1])


def test_other_families_and_activations_are_not_supported(run_of, store, capsys):
    for family, reason in (("bert", "transformer"), ("deit", "transformer"), ("resnet", "convol")):
        assert reason in unsupported(run_of(family))
    assert main(["verify", run_of("resnet").id]) == 2
    assert "not supported" in capsys.readouterr().err
    smooth = nn.Sequential(nn.Linear(6, 5), nn.GELU(), nn.Linear(5, 4))
    network = load_model(smooth, tiny.blobs(20), store, ModelOptions()).network
    assert "gelu" in obstacle(network.config)


def test_the_command_reports_each_subject_and_its_scope(plane, run_of, capsys):
    run_of("mlp")
    assert main(["verify", plane.id, "--rows", "3,4", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [proof["row"] for proof in result["proofs"]] == [3, 3, 3, 4, 4, 4]
    assert main(["verify", plane.id, "--samples", "2"]) == 0
    assert "covers the decomposed model, not the reference" in capsys.readouterr().out
    assert main(["verify", plane.id, "--rows", "600"]) == 2
    for radius in (0, -1, float("nan"), float("inf")):
        with pytest.raises(InputError, match="radius"):
            VerifyOptions(radius)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("radius", [1e7, 1e15, 1e30, 1e308])
def test_a_huge_radius_is_never_verified(radius):
    """|x| − 1 reaches zero, and the real network is made to deny every candidate."""
    network = [Layer(np.array([[1.0], [-1.0]]), np.zeros(2)), Layer(np.ones((1, 2)), -np.ones(1))]
    box = Box(np.array([-radius]), np.array([radius]))
    assert decide([network], box, lambda _: False, 5).status == "too wide"
