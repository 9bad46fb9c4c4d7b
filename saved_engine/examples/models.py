"""The example references."""

from saved_engine.progress import Progress, prefixed
from saved_engine.reference_models.api import train
from saved_engine.storage.store import Store

EXAMPLES = {
    "wordnet-bert": ("bert-tiny", "example:wordnet"),
    "fashion-resnet": ("resnet", "example:fashion"),
    "fashion-deit": ("deit", "example:fashion"),
}


def build(store: Store, progress: Progress) -> None:
    """Weights are rounded to float16 here, before any evidence is computed from them."""
    for name, (arch, data) in EXAMPLES.items():
        model = train(arch, data, store=store, progress=prefixed(progress, name))
        store.mark_example("models", name, model.rounded().store_in(store))
