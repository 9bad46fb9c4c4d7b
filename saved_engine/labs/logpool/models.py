"""Open a language model: everything that can refuse it comes before its weights are read."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedConfig
from transformers.utils import logging as transformers_logging

from saved_engine.devices import abilities
from saved_engine.errors import InputError
from saved_engine.labs.logpool.families import component_names, family_of
from saved_engine.labs.logpool.texts import PART_OF_A_CHARACTER, Corpus, Document

FLOAT_BYTES = 4
WORKING_ROWS = 512  # vocabulary-wide rows that scoring holds at once, generously counted


class ModelSource:
    """A hub name or folder whose config and tokenizer have been read, but not its weights."""

    def __init__(self, name: str) -> None:
        with _opening(name):
            raw_config, _ = PreTrainedConfig.get_config_dict(name)
            if not raw_config:
                raise OSError("it has no config.json.")
        self.name, self.family = name, family_of(raw_config.get("model_type"))
        with _opening(name):
            self.config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
                raise OSError("it has no tokenizer files.")
        self.components = component_names(self.config)

    def tokenise(self, corpus: Corpus, index: int, max_tokens: int | None) -> list[Document]:
        """The texts that have a position to score, each cut to `max_tokens` if that is given."""
        bos = self.tokenizer.bos_token_id
        start = [bos] if self.family.needs_bos and bos is not None else []
        encoded = self.tokenizer(
            list(corpus.texts), add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        documents = []
        for number, text_ids in enumerate(encoded["input_ids"], start=1):
            ids = tuple(start + text_ids)[:max_tokens]
            self._require_readable(ids, f"Text {number} of {corpus.name}")
            if len(ids) > 1:
                documents.append(Document(index, ids, self._pieces(ids)))
        if not documents:
            raise InputError(
                f"{corpus.name} has nothing to score: a text's first token is skipped, and no "
                "text has a second. Give longer texts."
            )
        return documents

    def _require_readable(self, ids: tuple[int, ...], which: str) -> None:
        context = self.config.max_position_embeddings
        if len(ids) > context:
            raise InputError(
                f"{which} has {len(ids)} tokens, but the model reads at most {context}. Split "
                f"the text, or keep only its start with --max-tokens {context}."
            )
        if max(ids, default=0) >= self.config.vocab_size:
            raise InputError(
                f"{which} has a token outside the model's vocabulary. Put the tokenizer that "
                f"the model was trained with in {self.name}."
            )

    def token_text(self, token: int) -> str:
        text = self._decoded([token])
        return PART_OF_A_CHARACTER if "\ufffd" in text else text

    def _pieces(self, ids: Sequence[int]) -> tuple[str, ...]:
        """A character that spans several tokens stands whole at the last of them."""
        pieces, start, shown = [], 0, 0
        for end in range(1, len(ids) + 1):
            text = self._decoded(ids[start:end])
            whole = text.rstrip("\ufffd")
            pieces.append(whole[shown:])
            start, shown = (end, 0) if whole == text else (start, len(whole))
        return tuple(pieces)

    def _decoded(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))

    def load(self, device: torch.device | str, scramble: int = 0, seed: int = 0) -> Any:
        """A fresh float32 instance: as trained for scramble 0, otherwise that control."""
        with _opening(self.name):
            model, report = AutoModelForCausalLM.from_pretrained(
                self.name,
                dtype=torch.float32,
                attn_implementation=self.family.attention,
                output_loading_info=True,
            )
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{self.name} has no weights for {missing[0]} ({len(missing)} missing in all). "
                "Give a complete causal language model."
            )
        if scramble:
            _scramble(model, int(np.random.SeedSequence([seed, scramble]).generate_state(1)[0]))
        return model.to(device).eval().requires_grad_(False)


@contextmanager
def _opening(name: str) -> Iterator[None]:
    transformers_logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot open the model {name}: {cause} Give a hub name, or a folder written by "
            "save_pretrained that holds the model and its tokenizer."
        ) from error


def require_memory(config: Any, positions: int, longest: int, device: torch.device) -> None:
    """Refuse unless the weights, the components and a pass over the longest text all fit."""
    with torch.device("meta"):
        weights = AutoModelForCausalLM.from_config(config).num_parameters()
    width, vocabulary = config.hidden_size, config.vocab_size
    components = len(component_names(config)) * width * (positions + 2 * longest)
    logits = vocabulary * (width + WORKING_ROWS + 2 * longest)  # with the centred unembedding
    eager = family_of(config.model_type).attention == "eager"
    attention = 3 * config.num_attention_heads * longest**2 if eager else 0
    needed = FLOAT_BYTES * (weights + components + logits + attention)
    if abilities(device).has_own_memory:
        free = torch.get_device_module(device).mem_get_info(device)[0]
    else:
        free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"This model with {positions:,} positions is too large for memory: it needs about "
            f"{needed / 1e9:,.1f} GB in float32 and {free / 1e9:,.1f} GB is free. Use a smaller "
            "model, or fewer or shorter texts."
        )


def weights_digest(model: torch.nn.Module) -> str:
    """Names a model by content, so that a changed folder never gets an old answer."""
    hashed = hashlib.sha256()
    for name, parameter in sorted(model.named_parameters()):
        hashed.update(name.encode())
        hashed.update(parameter.detach().cpu().contiguous().numpy().data)
    return hashed.hexdigest()


def _scramble(model: torch.nn.Module, seed: int) -> None:
    """Replace each parameter, in place, by normal draws with its own mean and deviation.

    Tied tensors are one parameter, so they stay tied. The draws are made on the CPU, so a seed
    gives the same control on every device.
    """
    generator = torch.Generator().manual_seed(seed)
    for _, parameter in sorted(model.named_parameters()):
        deviation, mean = torch.std_mean(parameter.data, correction=0)
        draws = torch.randn(parameter.shape, generator=generator).to(parameter.device)
        parameter.data = draws.mul_(deviation).add_(mean)
