"""The example references."""

from saved_engine.progress import Progress, prefixed
from saved_engine.reference_models.api import train
from saved_engine.storage.store import Store

EXAMPLES = {
    "wordnet-bert": ("bert-tiny", "example:wordnet", 1),
    "fashion-resnet": ("resnet", "example:fashion", 1),
    "fashion-resnet-narrow": ("resnet", "example:fashion", 0.5),
    "fashion-deit": ("deit", "example:fashion", 1),
}


def build(store: Store, progress: Progress) -> None:
    """Weights are rounded to float16 here, before any evidence is computed from them."""
    for name, (arch, data, width) in EXAMPLES.items():
        if name in store.examples("models"):  # users' runs depend on it, so it is never replaced
            continue
        model = train(arch, data, width=width, store=store, progress=prefixed(progress, name))
        store.mark_example("models", name, model.rounded().store_in(store))
