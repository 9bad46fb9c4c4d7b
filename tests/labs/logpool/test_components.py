from dataclasses import replace

import pytest
import torch

from saved_engine.errors import InputError
from saved_engine.labs.logpool.components import Splitter, cap_ratio
from saved_engine.labs.logpool.models import ModelSource, weights_digest
from saved_engine.labs.logpool.texts import Corpus

TEXTS = [tuple(range(5, 85)), (9, 200, 31)]


def load(folders, name, control=0):
    return ModelSource(folders[name]).load("cpu", control)


@pytest.mark.parametrize("control", [0, 1])
def test_the_parts_give_the_models_own_distribution(folders, variant, control):
    model = load(folders, variant, control)
    components = Splitter(model).split(TEXTS)
    logits = components.vectors.sum(1) @ components.unembedding.T
    if components.cap:
        logits *= cap_ratio(logits, components.cap)
    expected = torch.cat([model(torch.tensor([ids])).logits[0, 1:] for ids in TEXTS])
    torch.testing.assert_close(logits.log_softmax(-1), expected.log_softmax(-1), atol=3e-5, rtol=0)
    assert components.vectors.shape[1] == (11 if variant in ("llama", "gemma2") else 12)
    assert 0 < components.errors[1] < 1e-5


def test_a_head_is_silent_exactly_when_its_own_output_weights_are(folders, variant):
    """Summing to the logits would not notice heads that were swapped or cut in the wrong place."""
    splitter = Splitter(load(folders, variant))
    weight = splitter.blocks[1].get_submodule(splitter.family.projection).weight
    (weight if variant == "gpt2" else weight.T).chunk(4)[2].zero_()
    masses = splitter.split(TEXTS).masses
    assert [name for name, mass in zip(splitter.names, masses, strict=True) if mass == 0] == [
        "L1.H2"
    ]


def test_mass_is_the_mean_length_under_the_frozen_norm(folders):
    model = load(folders, "llama")
    streams = []
    model.model.norm.register_forward_pre_hook(lambda _, inputs: streams.append(inputs[0][0]))
    mass = Splitter(model).split(TEXTS[:1]).masses[0]
    lengths = model.model.embed_tokens.weight[list(TEXTS[0])].norm(dim=-1)
    expected = (lengths / streams[0].square().mean(-1).sqrt())[1:].mean()
    assert float(mass) == pytest.approx(float(expected), rel=1e-4)


def test_leaving_out_the_logit_cap_fails_the_check(folders):
    splitter = Splitter(load(folders, "gemma2"))
    splitter.cap = None
    with pytest.raises(InputError, match=r"exactness check failed.*logits"):
        splitter.split(TEXTS)


def test_leaving_out_the_post_norm_fails_the_check_and_leaves_no_hook(folders):
    model = load(folders, "gemma2")
    splitter = Splitter(model)
    splitter.family = replace(splitter.family, attention_post_norm=None)
    with pytest.raises(InputError, match=r"exactness check failed.*residual stream"):
        splitter.split(TEXTS)
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in model.modules())


def test_a_nan_weight_fails_the_check(folders):
    model = load(folders, "gpt2")
    model.transformer.h[0].mlp.c_fc.weight[0, 0] = torch.nan
    with pytest.raises(InputError, match="exactness check failed"):
        Splitter(model).split(TEXTS)


def test_scrambling_keeps_each_tensors_moments_and_nothing_else(folders):
    trained, scrambled = load(folders, "gemma2"), load(folders, "gemma2", control=1)
    for before, after in zip(trained.parameters(), scrambled.parameters(), strict=True):
        noise = 4 / before.numel() ** 0.5
        assert abs(after.mean() - before.mean()) < noise * before.std()
        assert abs(after.std() / before.std() - 1) < noise
        assert abs(torch.corrcoef(torch.stack([before.flatten(), after.flatten()]))[0, 1]) < noise
    assert scrambled.lm_head.weight is scrambled.model.embed_tokens.weight
    assert all(map(torch.equal, trained.buffers(), scrambled.buffers()))


def test_scrambles_repeat_differ_and_spare_the_original(folders):
    digests = [weights_digest(load(folders, "gpt2", control)) for control in (0, 1, 2, 1, 0)]
    assert digests == digests[::-1]
    assert len(set(digests)) == 3


def test_a_character_of_several_tokens_stays_whole(folders):
    text = "猫は a cat です"
    (document,) = ModelSource(folders["gpt2"]).tokenise(Corpus("ja", (text,)), 0, None)
    assert "".join(document.tokens[1:]) == text and len(document.tokens) == len(document.ids)
