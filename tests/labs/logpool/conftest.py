"""Tiny random models of every family, saved as a user would have them."""

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from saved_engine.labs.logpool.texts import Corpus

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
WIDE = SHAPE | {"intermediate_size": 48}
GROUPED = WIDE | {"num_key_value_heads": 2}
GEMMA = GROUPED | {"head_dim": 12, "final_logit_softcapping": 3.0, "attn_logit_softcapping": 2.0}
VARIANTS = {
    "gpt2": ("gpt2", SHAPE),
    "neox-parallel": ("gpt_neox", WIDE),
    "neox-sequential": ("gpt_neox", WIDE | {"use_parallel_residual": False}),
    "llama": ("llama", GROUPED),
    "llama-biased": ("llama", GROUPED | {"attention_bias": True, "mlp_bias": True}),
    "gemma2": ("gemma2", GEMMA),
    "gemma2-biased": ("gemma2", GEMMA | {"attention_bias": True}),
}


def byte_tokenizer():
    symbols = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>")


def save_tiny_model(variant, folder):
    """Every weight is perturbed: zero biases and unit gains would hide faults."""
    torch.manual_seed(0)
    model_type, shape = VARIANTS[variant]
    tokens = {"vocab_size": 257, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    config = AutoConfig.for_model(model_type, max_position_embeddings=128, **tokens, **shape)
    model = AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    return {name: save_tiny_model(name, tmp_path_factory.mktemp(name)) for name in VARIANTS}


@pytest.fixture(params=VARIANTS)
def variant(request):
    return request.param


@pytest.fixture(scope="session")
def corpora():
    return [
        Corpus("words", ("a cat sat", "rain fell", "we ran home", "so it goes", "tea at two")),
        Corpus("sums", ("1+1=2", "x = y*3", "f(a, b)", "n -= 10")),
    ]
