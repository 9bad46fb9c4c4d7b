"""What only the general family can do, and what any model is checked for."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

import saved_engine as saved
from saved_engine.components.standalone import write_file
from saved_engine.data import Dataset, read_data
from saved_engine.errors import InputError, InputWarning
from saved_engine.models.general import nodes
from saved_engine.models.general.network import GeneralNetwork
from saved_engine.models.general.vectors import as_runs, from_runs
from saved_engine.models.inputs import Inputs
from saved_engine.models.loading import load_model
from saved_engine.models.options import ModelOptions
from saved_engine.models.scorer import Scorer
from saved_engine.storage.store import Store
from tests import tiny
from tests.explaining.checks import drawn_card
from tests.models import architectures

DATA = tiny.blobs(40)
POINTS = torch.tensor(DATA.items)


class Custom(nn.Module):
    def __init__(self, step, outputs=4):
        super().__init__()
        self.first, self.second = nn.Linear(6, 12), nn.Linear(12, 12)
        self.head, self.step = nn.Linear(12, outputs), step

    def forward(self, x):
        return self.step(self, x)


def custom(step, outputs=4):
    return tiny.shaken(lambda: Custom(step, outputs))


def plain(net, x):
    return net.head(net.second(net.first(x).relu()).relu())


def loaded(module, data=DATA, **options):
    return load_model(module, data, Store(), ModelOptions(**options))


def logits(model, data=DATA):
    return torch.tensor(Inputs(model, data).logits(np.arange(len(data))))


def close(actual, expected):
    torch.testing.assert_close(actual, expected.detach(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("pack", [lambda z: (z, z.sum()), lambda z: {"aux": z.sum(), "logits": z}])
def test_the_logits_are_found_in_a_tuple_or_a_dict(pack):
    module = custom(lambda net, x: pack(plain(net, x)))
    close(logits(loaded(module)), plain(module, POINTS))


@pytest.mark.parametrize("end", [torch.clone, torch.sigmoid, lambda z: z.squeeze(1)])
@pytest.mark.parametrize("general", [False, True])
def test_a_single_logit_is_two_classes(end, general):
    module = custom(lambda net, x: end(plain(net, x)), outputs=1)
    model, z = loaded(module, residual_channels=general), plain(module, POINTS)
    close(logits(model), torch.cat([0 * z, z], 1))
    assert (model.classes, model.network.layout.counts) == (("0", "1"), [12, 12])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "change",
    [
        nn.utils.weight_norm,
        parametrizations.weight_norm,
        lambda one: prune.l1_unstructured(one, "weight", 0.5),
    ],
)
def test_reparametrised_weights_are_plain_ones_in_the_copy_alone(change):
    module = custom(plain)
    change(module.second)
    expected, before = module(POINTS), list(module.state_dict())
    model = loaded(module)
    close(logits(model), expected)
    assert (model.network.layout.counts, list(module.state_dict())) == ([12, 12], before)


def test_a_write_through_a_view_is_kept():
    def step(net, x):
        hidden = net.first(x)
        hidden[:, :5] *= 3
        return net.head(net.second(hidden.relu()).relu())

    module = custom(step)
    with pytest.warns(InputWarning, match="slower way"):
        close(logits(loaded(module)), module(POINTS))


def test_a_layer_used_twice_is_cut_as_one():
    module = custom(lambda net, x: net.head(net.second(net.second(net.first(x).relu()).relu())))
    network, mask = loaded(module).network, np.arange(12) % 3 > 0
    assert network.layout.counts == [12]
    cut = network.cut(mask)
    assert cut.parameter_count() == 8 * 7 + 8 * 9 + 4 * 9
    with torch.no_grad():
        module.second.weight[:, ~mask], module.head.weight[:, ~mask] = 0, 0
    close(cut(cut.embed(POINTS)), module(POINTS))


def test_residual_channels_are_units_on_request_or_for_want_of_others():
    def kinds(step, **options):
        return [group.kind for group in loaded(custom(step), **options).network.layout.groups]

    def summed(net, x):
        return net.head((hidden := net.first(x).relu()) + net.second(hidden))

    def normed(net, x):
        return summed(net, x) + net.head(nn.functional.layer_norm(net.first(x), [12]))

    assert kinds(summed) == ["residual channels"]
    with pytest.raises(InputError, match="no units"):
        kinds(normed, residual_channels=True)
    module, images = tiny.shaken(architectures.VISION["residual-resnet"]), tiny.images(4)
    usual, asked = (loaded(module, images, residual_channels=to).network for to in (False, True))
    assert "residual channels" not in {group.kind for group in usual.layout.groups}
    assert 0.7 < usual.share_in_units() < asked.share_in_units() == 1
    assert usual.layout.counts == [4] * 5  # whole groups of the norm


def test_a_llamas_units_are_rotary_pairs_shared_by_a_group_of_heads():
    module, data = architectures.TEXT["llama"](), read_data(tiny.sentences(12))
    model = loaded(module, data, tokenizer=tiny.tokenizer())
    layout, attention = model.network.layout, module.model.layers[0].self_attn
    assert [(g.kind, g.count) for g in layout.groups[:3]] == [
        ("query/key pairs", 2 * 3),
        ("value channels", 2 * 6),
        ("neurons", 40),
    ]
    mask = ~np.isin(np.arange(layout.units), [1, 6 + 7])
    with torch.no_grad():
        attention.q_proj.weight[[1, 4, 7, 10]], attention.v_proj.weight[7] = 0, 0
    given = tiny.tokenizer()(data.rows["text"].tolist(), padding=True, return_tensors="pt")
    expected = module(given["input_ids"], given["attention_mask"]).logits
    close(model.network.cut(mask)(Inputs(model, data).batch(np.arange(12))), expected)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda net, x: plain(net, x - x.mean(0)), "rest of its batch"),
        (lambda net, x: plain(net, x if x.sum() > -1e9 else -x), r"\(Custom\) at `.*step"),
        (lambda net, x: plain(net, x + 1e-9 * torch.rand_like(x)), "operation 'rand"),
    ],
)
def test_a_refusal_names_the_place_and_the_operation(step, message):
    with pytest.raises(InputError, match=message):
        loaded(custom(step))


@pytest.mark.parametrize("is_complex", [False, True])
def test_rotary_angles_stay_in_float32_under_low_precision(is_complex):
    def step(net, x):
        hidden = net.first(x)
        with torch.autocast("cpu", enabled=False):  # as transformers has it
            positions = 400 + x.new_ones(x.shape[0], 6, 1).cumsum(1)
            angles = (positions @ torch.full((1, 1), 0.937)).flatten(1)
        if is_complex:
            pairs = torch.view_as_complex(hidden.float().reshape(-1, 6, 2))
            turned = torch.view_as_real(pairs * torch.polar(torch.ones_like(angles), angles))
        else:
            turned = hidden * angles.cos().repeat(1, 2)
        return net.head(net.second(turned.flatten(1)).relu())

    module = custom(step)
    network = loaded(module, residual_channels=True).network
    with torch.autocast("cpu", torch.bfloat16):
        found = network(network.embed(POINTS))
    torch.testing.assert_close(found.float(), module(POINTS).detach(), rtol=0, atol=0.05)


def test_an_exported_file_names_no_device(tmp_path):
    data = read_data(tiny.sentences(4))
    model = loaded(architectures.TEXT["electra"](), data, tokenizer=tiny.tokenizer())
    write_file(tmp_path / "own.pt2", Scorer([model.network]), model, model.feed(data), "scores")
    module = torch.export.load(tmp_path / "own.pt2").module()
    given = [torch.tensor(one) for one in model.feed(data).values()]
    close(module(*given), logits(model, data))
    assert module.to("meta")(*(one.to("meta") for one in given)).is_meta


@pytest.mark.parametrize("op", ["from_file.default", "add_.Tensor", "rand.default", "__class__.x"])
def test_a_stored_graph_runs_only_pure_operators(op):
    with pytest.raises(InputError, match="does not run"):
        nodes.operator(op)


def test_runs_give_back_any_vector():
    for seed in range(50):
        rng = np.random.default_rng(seed)
        vector = np.cumsum(rng.integers(-1, 2, 8).repeat(rng.integers(1, 5, 8)))
        assert np.array_equal(from_runs(as_runs(vector.tolist())), vector)


@pytest.mark.parametrize("kind", ["Bert", "Roberta"])
def test_sentence_pairs_are_read_as_the_tokenizer_reads_them(kind, store):
    first, second = (tiny.sentences(300, seed) for seed in (0, 1))
    table = pd.DataFrame({"premise": first["text"], "hypothesis": second["text"]})
    table, module, tokenizer = (
        table.assign(label=first["label"]),
        tiny.encoder(kind),
        tiny.tokenizer(),
    )
    run = saved.decompose(module, table, tokenizer=tokenizer, steps=3, points=16)
    given = tokenizer(
        first["text"].tolist(), second["text"].tolist(), padding=True, return_tensors="pt"
    )
    top = module(**given).logits.topk(2).values.detach().numpy()
    np.testing.assert_allclose(
        saved.predict(run, table)["margin"], top[:, 0] - top[:, 1], atol=1e-4
    )
    assert run.explain("the cat ||| a cat").parts == ["the", "cat", "a", "cat"]
    with pytest.raises(InputError, match="two sentences"):
        saved.predict(run, Dataset.from_texts(["the cat"]))


@pytest.mark.parametrize("method", ["lbmask", "magnitude", "wanda", "structured-wanda"])
def test_every_method_reaches_a_verdict_with_the_layouts_sizes(method, store):
    def step(net, x):
        kept, worked = net.first(x).relu().chunk(2, 1)
        return net.head(net.second(torch.cat([worked * kept.sigmoid(), x], 1)).relu())

    run = saved.decompose(
        custom(step), tiny.blobs(), labels="in-order", method=method, **tiny.QUICK
    )
    assert isinstance(loaded(custom(step)).network, GeneralNetwork)
    assert run.record.counts.reference.unit_parameters == run.layout.total
    assert run.verdict().size <= 0.5 and run.summary()["surgery_error"] < 1e-4


@pytest.mark.parametrize("name", ["gpt2", "efficientnet"])
def test_every_tool_works_on_a_general_model(name, store):
    if name == "gpt2":
        module, data, options = (
            architectures.TEXT[name](),
            tiny.sentences(120),
            {"tokenizer": tiny.tokenizer()},
        )
    else:
        module, data, options = tiny.shaken(architectures.VISION[name]), tiny.images(90), {}
        architectures.calibrate(module, torch.tensor(data.pixels(data.native_spec())) / 255)
    run = saved.decompose(module, data, steps=4, points=8, **options)
    why = run.explain(row=int(run.evidence.rows[0]))
    gap = float(np.subtract(*why.scored.logits[0, why.scored.rivals[0]]))
    assert why.gaps["reference"] == pytest.approx(gap) and why.attributions["reference"].any()
    if why.parts:
        total = why.attributions["reference"].sum() + why.baseline_gaps["reference"]
        assert total == pytest.approx(gap, abs=0.3)
    drawn_card(run, 0)
    assert len(run.units(run.classes[0])) == run.masks[0].sum()
    assert len(saved.diagnose(run, budget=1)["layers"]) == len(run.layout.layers)
    (exported,) = saved.export(run, classes=["0"], format="onnx").manifest["exported"]
    assert exported["export_error"] < 1e-3 and exported["flops"] < run.record.counts.reference.flops
    assert (
        saved.repair(run, "0", run.data.subset(run.data.rows.index[:20]), steps=2).run.id != run.id
    )
    (small,) = saved.compact(run, classes=["0"], flops=0.8, steps=4).manifest["exported"]
    assert small["flops_share"] <= 0.8
    aware = saved.train(
        None, data, model=f"stored:{run.record.model}", aware=saved.AwareOptions(steps=2)
    )
    assert aware.network.layout == run.layout
    with pytest.raises(InputError, match="not a plain stack of layers"):
        saved.verify(run)


def test_a_model_that_padding_disturbs_answers_each_text_as_if_alone(store):
    module, table, tokenizer = (
        architectures.hf_text("ConvBert", embedding_size=12),
        tiny.sentences(90),
        tiny.tokenizer(),
    )
    run = saved.decompose(module, table, tokenizer=tokenizer, steps=3, points=8)
    alone = [
        module(**tokenizer(text, return_tensors="pt")).logits
        for text in table["text"][run.evidence.rows]
    ]
    close(torch.tensor(run.evidence.logits), torch.cat(alone))
    assert len(run.units(run.classes[0])) == run.masks[0].sum()
    with pytest.raises(InputError, match="Padding changes"):
        saved.export(run)
