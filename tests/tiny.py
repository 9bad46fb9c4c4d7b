"""Small models and data that many tests share. Nothing here needs a download."""

import numpy as np
import pandas as pd
import torch
from torch import nn

from saved_engine.data import Dataset

QUICK = {"steps": 30, "points": 64}
TOPICS = {
    "animal": ["cat", "dog", "horse", "fur", "tail", "bark"],
    "food": ["bread", "soup", "rice", "salt", "cook", "taste"],
    "place": ["city", "river", "hill", "road", "town", "map"],
}
FILLER = ["the", "a", "of", "and", "is", "with", "near", "very"]


def blobs(rows=900, classes=4, seed=0, features=6):
    """Overlapping Gaussian clusters. The centres are the same for every seed."""
    centres = np.random.default_rng(99).normal(size=(classes, features)) * 1.5
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    points = centres[labels] + rng.normal(size=(rows, features))
    return Dataset.from_arrays(points.astype(np.float32), [f"c{label}" for label in labels])


def images(rows=120, classes=3, side=16, channels=3, seed=0):
    """Noise with a bright band whose height tells the class."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    pixels = rng.integers(0, 160, size=(rows, side, side, channels), dtype=np.uint8)
    for image, label in zip(pixels, labels, strict=True):
        image[4 * label : 4 * label + 4] += np.uint8(rng.integers(10, 90))
    return Dataset.from_arrays(pixels, labels)


def sentences(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    everything = FILLER + [word for words in TOPICS.values() for word in words]
    labels = rng.choice(list(TOPICS), rows)
    texts = [
        " ".join(rng.permutation([*rng.choice(TOPICS[label], 2), *rng.choice(everything, size)]))
        for label, size in zip(labels, rng.integers(2, 8, rows), strict=True)
    ]
    return pd.DataFrame({"label": labels, "text": texts})


def tokenizer():
    from transformers import BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLER]
    words += [word for topic in TOPICS.values() for word in topic]
    return BertTokenizer(vocab={word: at for at, word in enumerate(words)})


def encoder(kind="Bert"):
    """A random transformers classifier over the three topics."""
    import transformers

    config = getattr(transformers, f"{kind}Config")(
        vocab_size=40,
        hidden_size=24,
        num_hidden_layers=2,
        num_attention_heads=3,
        max_position_embeddings=40,
        pad_token_id=0,
        id2label=dict(enumerate(TOPICS)),
        **{"hidden_dim" if kind == "DistilBert" else "intermediate_size": 20},
    )
    return shaken(lambda: getattr(transformers, f"{kind}ForSequenceClassification")(config))


def shaken(build):
    """A module in which no weight, bias or norm keeps a neutral value that could hide a fault."""
    torch.manual_seed(0)
    module = build()
    with torch.no_grad():
        for parameter in module.parameters():
            fan_in = parameter[0].numel() if parameter.dim() > 1 else 25
            parameter += torch.randn_like(parameter) * 0.7 / fan_in**0.5
        for layer in module.modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.running_mean.normal_(0, 0.3)
                layer.running_var.uniform_(1, 3)
    return module.eval()


def counted(logits, scores, kappa):
    """The flips and the inputs in the boundary set, the slow plain way."""
    margins = [float(np.diff(sorted(row)[-2:])[0]) for row in logits]
    nearest = np.argsort(margins)[: int(kappa * len(margins))]
    return sum(logits[at].argmax() != scores[at].argmax() for at in nearest), len(nearest)


def delete(run):
    from saved_engine.runs import housekeeping

    housekeeping.delete(run.store, housekeeping.named(run.store, [run.id]))


def files(run):
    """The checksum of every file of a run and of its evidence."""
    entries = [run.entry, *map(run.get, run.evidence_parts)]
    return {name: checksum for entry in entries for name, checksum in entry.files.items()}


def passengers(rows=500):
    """Categories, yes and no, dates and gaps. The label mostly follows the sex."""
    rng = np.random.default_rng(0)
    sex, age = rng.choice(["female", "male"], rows), rng.uniform(1, 80, rows).round(1)
    booked = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    columns = {
        "name": [f"Smith, No. {at}" for at in range(rows)],
        "sex": sex,
        "age": np.where(np.arange(rows) % 5, age, np.nan),
        "fare": rng.uniform(5, 99, rows).round(2),
        "alone": rng.choice(["yes", "no"], rows),
        "booked": booked.strftime("%Y-%m-%d"),
        "deck": rng.choice(["A", "B", "C", ""], rows),
        "label": np.where((sex == "female") | (age < 6), "yes", "no"),
    }
    return pd.DataFrame(columns)


def waves(rows=400):
    """Signals [row, 2, 48] whose pitch tells the class, and their labels."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=rows)
    angles = np.arange(48) * 0.4 * (1 + labels[:, None, None]) + rng.uniform(0, 7, (rows, 2, 1))
    return np.float32(np.sin(angles) + 0.2 * rng.normal(size=angles.shape)), labels
