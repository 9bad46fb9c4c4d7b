"""The example runs, each with its trade-off curve and its map."""

from saved_engine import api
from saved_engine.pipeline.layout import lay_out
from saved_engine.progress import Progress, prefixed
from saved_engine.storage.store import Store

# Example → its data, and the (γ, η) of its refinements. The last of each is below chance overlap.
CURVES = {
    "wordnet-bert": ("wordnet", [(0.5, 0.6), (0.5, 0.7), (0.5, 0.8), (0.5, 0.9), (0.15, 0.7)]),
    "fashion-resnet": ("fashion", [(0.8, 0.2), (0.5, 0.7), (0.15, 0.7)]),
    "fashion-resnet-narrow": ("fashion", []),
    "fashion-deit": ("fashion", [(0.8, 0.2), (0.5, 0.7), (0.15, 0.7)]),
}


def build(store: Store, progress: Progress) -> None:
    for name in CURVES:
        if name not in store.examples("runs"):
            build_example(name, store, prefixed(progress, name))


def build_example(name: str, store: Store, progress: Progress) -> None:
    data, points = CURVES[name]
    root = api.decompose(f"example:{name}", f"example:{data}", store=store, progress=progress)
    store.mark_example("runs", name, root.id)
    for gamma, eta in points:
        api.refine(root, gamma=gamma, eta=eta, progress=progress).complete(progress=progress)
    lay_out(root, progress)
