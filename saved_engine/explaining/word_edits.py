"""Real sentences on the other side of the boundary, by a few word swaps and deletions.

A perturbed embedding is no sentence, so this search moves from sentence to sentence, and the
gradient only suggests what to try.
"""

import re
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from saved_engine.analysis.samples import leads_of
from saved_engine.data import Dataset
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.text import with_places

MOST_EDITS = 4
WORDS_TRIED = 10
NEIGHBOURS = 60  # a replacement is one of the word's nearest in the embedding table
SWAPS_TRIED = 5


@dataclass(frozen=True)
class WordEdit:
    removed: str
    added: str  # "" for a deletion
    sentence: str  # after this edit and those before it

    def __str__(self) -> str:
        return f"“{self.removed}” → “{self.added}”" if self.added else f"delete “{self.removed}”"


def word_edits(model: Model, sentence: str) -> list[WordEdit]:
    """Edits that each narrow the reference's lead, until it flips or MOST_EDITS are spent."""
    logits = _logits(model, [sentence])
    own = int(logits.argmax())
    lead, edits = leads_of(logits, own)[0], list[WordEdit]()
    while lead > 0 and len(edits) < MOST_EDITS and (tries := _candidates(model, sentence, own)):
        leads = leads_of(_logits(model, [edit.sentence for edit in tries]), own)
        # Of the edits that flip it, the gentlest ends nearest the boundary.
        best = np.where(leads < 0, leads, -np.inf).argmax() if leads.min() < 0 else leads.argmin()
        if leads[best] >= lead:
            break
        edits.append(tries[best])
        sentence, lead = tries[best].sentence, leads[best]
    return edits


def _logits(model: Model, sentences: list[str]) -> np.ndarray:
    return Inputs(model, Dataset.from_texts(sentences)).logits(np.arange(len(sentences)))


def _candidates(model: Model, sentence: str, own: int) -> list[WordEdit]:
    assert model.tokenizer is not None
    network = model.network
    (encoding, places) = with_places(model.tokenizer, sentence, model.reads_pairs)
    batch = network.embed(torch.tensor([encoding.ids], device=network.device))
    points = batch.points.requires_grad_()
    logits = network(batch)[0]
    lead = logits[own] - torch.cat([logits[:own], logits[own + 1 :]]).max()
    slopes, table = torch.autograd.grad(lead, points)[0][0], network.weights["words"]
    token_at = {place: at for at, span in enumerate(places) if span for place in range(*span)}
    matches = re.finditer(r"\w+", sentence)
    words = [(match, token_at[match.start()]) for match in matches if match.start() in token_at]
    words.sort(key=lambda word: -float(slopes[word[1]].norm()))
    directions, edits = F.normalize(table), []
    for match, token in words[:WORDS_TRIED]:
        near = (directions @ directions[encoding.ids[token]]).topk(min(NEIGHBOURS, len(table)))[1]
        helpful = near[(table[near] @ slopes[token]).argsort()].tolist()
        spelled = [model.tokenizer.decode([index]).strip() for index in helpful]
        swaps = [word for word in spelled if word.isalpha() and word.lower() != match[0].lower()]
        deletion = [""] if len(words) > 1 else []
        for added in swaps[:SWAPS_TRIED] + deletion:
            changed = sentence[: match.start()] + added + sentence[match.end() :]
            edits.append(WordEdit(match[0], added, " ".join(changed.split())))
    return edits
