import numpy as np
import pytest
import torch
from pytest import approx
from torch import nn

from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.labs.kernel import model_layers, salience
from saved_engine.labs.kernel.deep.images import fashion_images
from saved_engine.labs.kernel.feature import ModelLayersJob
from saved_engine.models.loading import load_model
from saved_engine.progress import silent


def test_a_collage_shows_its_item():
    data, items, sources = model_layers.compose_inputs(False, 3, seed=0)
    images, classes = fashion_images()
    assert (data.pixels(data.native_spec())[:, 0, 28:, :28] == images[sources[:, 2]]).all()
    assert len(np.unique(sources)) == sources.size
    values = np.column_stack([(items + np.array([0, 3, 6])).ravel(), classes[sources].ravel()])
    assert len(np.unique(values, axis=0)) == len(np.unique(classes[sources])) == 9


def test_the_last_layer_matches_the_original_modules_features(store):
    torch.manual_seed(0)
    body = nn.Sequential(nn.Flatten(), nn.Linear(56 * 56, 24), nn.ReLU())
    data, items, sources = model_layers.compose_inputs(False, 2, seed=0)
    model = load_model(nn.Sequential(*body, nn.Linear(24, 3)).eval(), data, store).store_in(store)
    assert model in model_layers.stored_models(store)
    ModelLayersJob(model, 2).perform(store, silent)
    entry = store.get("kernel", model_layers.layers_id(model, 2))
    layers = entry.record(model_layers.LayersRecord).layers
    features = body(torch.tensor(data.pixels(data.native_spec())) / 255).detach().numpy()
    expected = salience.measure(features, items, sources)
    assert list(layers.values())[-1].saliences == approx(expected.saliences, abs=1e-4)


def test_a_vector_model_is_sent_to_the_table_of_features(store):
    module = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)).eval()
    model = load_model(module, Dataset.from_arrays(np.eye(4)), store)
    with pytest.raises(InputError, match="saved kernel features"):
        model_layers.measure_model(store, model, 2)
