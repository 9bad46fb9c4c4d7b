"""The example references."""

from typing import Any

from saved_engine.progress import Progress, prefixed
from saved_engine.reference_models.api import train
from saved_engine.storage.store import Store

EXAMPLES: dict[str, dict[str, Any]] = {
    "wordnet-bert": {"arch": "bert-tiny"},
    "fashion-resnet": {"arch": "resnet"},
    "fashion-resnet-narrow": {"arch": "resnet", "width": 0.5},
    "fashion-deit": {"arch": "deit"},
    "fashion-resnet-aware": {"arch": None, "model": "example:fashion-resnet", "aware": True},
}


def build(store: Store, progress: Progress) -> None:
    """Weights are rounded to float16 here, before any evidence is computed from them."""
    for name, recipe in EXAMPLES.items():
        if name in store.examples("models"):  # users' runs depend on it, so it is never replaced
            continue
        data = f"example:{name.split('-')[0]}"
        model = train(data=data, store=store, progress=prefixed(progress, name), **recipe)
        store.mark_example("models", name, model.rounded().store_in(store))
