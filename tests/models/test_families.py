"""The one suite that every model family passes. The oracle is the original module."""

import functools

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from timm.models.deit import VisionTransformerDistilled
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from timm.models.vision_transformer import VisionTransformer
from torch import nn
from torch.nn import functional as F

from saved_engine.components.standalone import load_file, write_file
from saved_engine.data import Dataset, read_data
from saved_engine.errors import InputWarning
from saved_engine.masks.compensation.calibration import calibrate
from saved_engine.masks.compensation.refit import compensated
from saved_engine.masks.decomposition import Decomposition
from saved_engine.masks.heads import Heads
from saved_engine.masks.pool import TrainingPool
from saved_engine.models import transformer_import
from saved_engine.models.general.network import GeneralNetwork
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.model import Model
from saved_engine.models.network import HEAD_WEIGHT, Probe
from saved_engine.models.options import ModelOptions
from saved_engine.models.scorer import Scorer
from saved_engine.models.units import VALUE
from saved_engine.storage.store import Store
from tests import tiny
from tests.models import architectures

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
VIT = {"img_size": 16, "patch_size": 8, "embed_dim": 24, "depth": 2, "num_heads": 3}
HF_VIT = {"image_size": 16, "patch_size": 8, "hidden_size": 24, "num_hidden_layers": 2}
HF_VIT |= {"num_attention_heads": 3, "intermediate_size": 20, "num_labels": 3}


class Handmade(nn.Module):
    """As people write them: functional calls, a padded shortcut, a fixed view, a final softmax."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, 1, 1)
        self.a = nn.Conv2d(4, 6, 3, 2, 1)
        self.b = nn.Conv2d(6, 8, 1)
        self.norm, self.depthwise = nn.BatchNorm2d(6), nn.Conv2d(6, 6, 3, 1, 1, groups=6)
        self.last, self.hidden, self.out = nn.Conv2d(8, 5, 3), nn.Linear(45, 7), nn.Linear(7, 3)

    def forward(self, x):
        x = F.relu(self.stem(x))
        inner = torch.sigmoid(self.depthwise(self.norm(F.relu(self.a(x)))))
        inner = self.b(inner)
        inner += F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 2, 2))
        x = F.max_pool2d(self.last(inner), 2).view(x.size(0), 45)
        return F.log_softmax(self.out(F.dropout(self.hidden(x).tanh(), 0.5, self.training)), 1)


def hf_resnet():
    config = transformers.ResNetConfig(
        depths=[1, 1], hidden_sizes=[16, 32], embedding_size=8, num_labels=3
    )
    return transformers.ResNetForImageClassification(config)


def torchvision_resnet(block, width):
    return torchvision.models.ResNet(block, [1] * 4, num_classes=3, width_per_group=width)


VISION = {
    "timm-basic": lambda: ResNet(BasicBlock, (1, 1, 1, 1), 3, channels=(8, 8, 16, 16)),
    "timm-bottleneck": lambda: ResNet(Bottleneck, (1, 1, 1, 1), 3, channels=(4, 4, 8, 8)),
    "torchvision-basic": lambda: torchvision_resnet(torchvision.models.resnet.BasicBlock, 64),
    "torchvision-bottleneck": lambda: torchvision_resnet(torchvision.models.resnet.Bottleneck, 4),
    "timm-vit": lambda: VisionTransformer(num_classes=3, **VIT),
    "timm-deit3": lambda: VisionTransformer(
        num_classes=3, init_values=0.5, no_embed_class=True, **VIT
    ),
    "timm-distilled": lambda: VisionTransformerDistilled(num_classes=3, **VIT),
    "hf-vit": lambda: transformers.ViTForImageClassification(transformers.ViTConfig(**HF_VIT)),
    "hf-distilled": lambda: transformers.DeiTForImageClassificationWithTeacher(
        transformers.DeiTConfig(**HF_VIT)
    ),
    "hf-resnet": hf_resnet,
    "handmade": Handmade,
    "mlp": lambda: nn.Sequential(
        *(nn.Flatten(), nn.Linear(768, 9), nn.BatchNorm1d(9), nn.ReLU()),
        *(nn.Linear(9, 8), nn.GELU(), nn.Linear(8, 3)),
    ),
}
TEXT = {kind: functools.partial(tiny.encoder, kind) for kind in ("Bert", "DistilBert", "Roberta")}
QUICK = [*TEXT, *VISION]
VISION |= architectures.VISION
TEXT |= architectures.TEXT


@functools.cache
def build(name, own=None):
    """The model, a batch, the original's logits for it, the original and its weights beforehand."""
    if name in TEXT:
        module, tokenizer = own or TEXT[name](), tiny.tokenizer()
        data, options = read_data(tiny.sentences(12)), ModelOptions(tokenizer=tokenizer)
        given = tokenizer(data.rows["text"].tolist(), padding=True, return_tensors="pt")
        given = {key: given[key] for key in ("input_ids", "attention_mask")}
    else:
        module = own or tiny.shaken(VISION[name])
        data = tiny.images(5, side=16 if name in QUICK else 64)
        options = ModelOptions(mean=MEAN, std=STD, residual_channels=name.startswith("residual"))
        pixels = torch.tensor(data.pixels(data.native_spec())) / 255
        given = torchvision.transforms.functional.normalize(pixels, MEAN, STD)
        if name not in QUICK and not own:
            architectures.calibrate(module, given)
    before = {key: value.clone() for key, value in module.state_dict().items()}
    model = load_model(module, data, Store(), options)
    with torch.no_grad():
        output = module(**given) if name in TEXT else module(given)
    batch = Inputs(model, data).batch(np.arange(len(data)))
    return model, batch, getattr(output, "logits", output), module, before


@pytest.fixture(params=[*TEXT, *VISION])
def case(request):
    return build(request.param)


@pytest.mark.parametrize("name", QUICK)
def test_a_usual_model_runs_in_a_quick_family_unless_that_has_too_little_in_units(name):
    too_little = name in ("timm-basic", "timm-bottleneck", "torchvision-bottleneck", "hf-resnet")
    assert isinstance(build(name)[0].network, GeneralNetwork) == too_little


def gated(network, batch, masks):
    gates = torch.tensor(masks, dtype=torch.float32).expand(len(batch), -1, -1)
    return network.linear(network.features(batch, gates), "head")


def close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-5 * max(10, expected.abs().max()))


def test_all_ones_mask_equals_the_original(case):
    model, batch, expected, *_ = case
    ones = np.ones((2, model.network.layout.units))
    for logits in (model.network(batch), *gated(model.network, batch, ones).unbind(1)):
        close(logits.log_softmax(1), expected.log_softmax(1))
    assert (expected - expected[0]).abs().max() > 1e-3  # or the comparison would say little


def test_cut_equals_masked_and_has_the_size_that_the_layout_says(case):
    network, batch = case[0].network, case[1]
    layout, rng = network.layout, np.random.default_rng(0)
    masks = rng.random((3, layout.units)) < np.array([[0.15], [0.5], [0.9]])
    for mask, expected in zip(masks, gated(network, batch, masks).unbind(1), strict=True):
        cut = network.cut(mask)
        close(cut(batch), expected)
        counted = layout.total - network.parameter_count() + cut.parameter_count()
        counted += network.weights[HEAD_WEIGHT].numel() - cut.weights[HEAD_WEIGHT].numel()
        assert counted == layout.parameters(layout.effective(mask)) < layout.total


def test_a_layer_or_the_whole_network_may_lose_every_unit(case):
    network, batch = case[0].network, case[1]
    layout = network.layout
    masks = np.array([layout.group_of != group for group in range(len(layout.groups))])
    masks = np.concatenate([masks, np.zeros_like(masks[:1])])
    for mask, expected in zip(masks, gated(network, batch, masks).unbind(1), strict=True):
        close(network.cut(mask)(batch), expected)


def test_the_original_and_the_reference_are_untouched(case):
    model, batch, _, module, before = case
    logits = model.network(batch)
    model.network.cut(np.arange(model.network.layout.units) % 2 == 0)(batch)
    assert torch.equal(model.network(batch), logits)
    assert all(torch.equal(value, before[key]) for key, value in module.state_dict().items())
    assert all(parameter.requires_grad for parameter in module.parameters())


@pytest.mark.parametrize("name", [*TEXT, *VISION])
def test_refitted_weights_err_less_and_are_cut_exactly(name):
    model, batch, *_ = build(name)
    side = 16 if name in QUICK else 64
    data = read_data(tiny.sentences(12)) if name in TEXT else tiny.images(5, side=side)
    network, inputs, rows = model.network, Inputs(model, data), np.arange(len(data))
    pool = TrainingPool(inputs, rows, inputs.logits(rows), 0.2, None)
    calibration = calibrate(pool, 100, np.random.default_rng(0))
    masks = np.random.default_rng(0).random((3, network.layout.units)) < 0.7
    refitted, frozen = compensated(calibration, masks), Decomposition(masks, Heads.of(network))
    masked = gated(refitted.masked(network, 0), batch, masks[:1])[:, 0]
    close(refitted.component(network, 0)(batch), masked)
    assert refitted.changes
    if name not in architectures.VISION:  # deep and untrained, they lose all signal to random cuts
        after, before = (
            torch.cat([one(batch) for one in found.components(network)], 1) - network(batch)
            for found in (refitted, frozen)
        )
        assert after.norm() < before.norm()
    assert not compensated(calibration, np.ones_like(masks[:1])).changes
    np.testing.assert_array_equal(inputs.logits(rows), pool.logits)  # the reference is untouched


def test_a_stored_model_is_the_same_model(case, store):
    model, batch, *_ = case
    loaded = Model.read(store.get("models", model.store_in(store)))
    assert loaded.id == model.id
    close(loaded.network(batch), model.network(batch))


def test_a_probe_sees_every_unit_and_every_matrix(case):
    network, batch = case[0].network, case[1]
    probe = Probe(batch.present)
    network.features(batch, probe=probe)
    widths = [probe.square["units", at].shape[1] for at in range(len(network.layout.groups))]
    assert widths == network.layout.counts
    weights = [name for name in network.unit_tensors() if name.endswith("/weight")]
    matrices = [name for name in weights if network.weights[name].dim() > 1]
    assert all(("input", name) in probe.square for name in matrices)


@pytest.mark.parametrize("name", [*architectures.TEXT, *architectures.VISION])
def test_most_weights_are_in_units_and_a_component_can_be_exported(name, tmp_path):
    model, batch, *_ = build(name)
    network = model.network
    assert network.layout.total >= 0.7 * (
        network.parameter_count() - network.embedding_parameters()
    )
    cut = network.cut(np.random.default_rng(0).random(network.layout.units) < 0.5)
    data = read_data(tiny.sentences(12)) if name in TEXT else tiny.images(5, side=64)
    given = model.feed(data)
    write_file(tmp_path / "cut.pt2", Scorer([cut]), model, given, "scores")
    scores = load_file(tmp_path / "cut.pt2")(given)
    close(torch.tensor(scores), cut(batch))


def test_gates_match_zeroed_weights_in_the_original_bert():
    model, batch, *_ = build("Bert")
    module, layout = tiny.encoder("Bert"), model.network.layout
    mask = np.random.default_rng(1).random(layout.units) < 0.5
    parts = [
        part
        for layer in module.bert.encoder.layer
        for part in (
            layer.attention.self.query,
            layer.attention.self.value,
            layer.intermediate.dense,
        )
    ]
    with torch.no_grad():
        for part, span in zip([*parts, module.bert.pooler.dense], layout.spans, strict=True):
            part.weight[~mask[span]], part.bias[~mask[span]] = 0, 0
        expected = module(inputs_embeds=batch.points, attention_mask=batch.present.long()).logits
    close(model.network.cut(mask)(batch), expected)


def test_a_head_without_values_goes_with_its_keys():
    network = build("timm-vit")[0].network
    mask = np.ones(network.layout.units, dtype=bool)
    assert network.layout.groups[1].kind == VALUE
    mask[network.layout.spans[1]][:8] = False  # all of the first head
    mask[network.layout.spans[0]][8:11] = False  # three pairs of the second
    assert network.cut(mask).config["blocks"][0] == {"keys": [5, 8], "values": [8, 8]}


def test_resnet_units_are_the_channels_inside_blocks():
    groups = build("torchvision-basic")[0].network.layout.groups
    expected = [f"layer{stage}.0.conv1" for stage in range(1, 5)]
    assert [group.layer for group in groups] == expected


def test_timm_models_bring_their_preprocessing_and_imagenet_names(store):
    module = timm.create_model("resnet10t")
    model = load_model(module, tiny.images(3), store, ModelOptions(size=32))
    assert model.network.config["mean"] == list(module.pretrained_cfg["mean"])
    assert (model.image.height, model.classes[0], model.aliases["n01440764"]) == (
        32,
        "tench, Tinca tinca",
        0,
    )


def test_a_fault_in_an_importer_is_not_hidden(monkeypatch, store):
    def load():
        options = ModelOptions(tokenizer=tiny.tokenizer())
        return load_model(tiny.encoder(), Dataset.from_texts(["a cat", "a dog"]), store, options)

    usual = transformer_import.from_text_model

    def wrong(module):
        return (network := usual(module)).with_tensors(
            {"head/bias": network.tensors["head/bias"] + 1}
        )

    monkeypatch.setattr(transformer_import, "from_text_model", wrong)
    with pytest.warns(InputWarning, match="its outputs differ"):
        load()
    monkeypatch.setattr(transformer_import, "from_text_model", lambda module: module.typo)
    with pytest.raises(AttributeError, match="typo"):
        load()
