"""The example runs, each with its trade-off curve and its map."""

from saved_engine import api
from saved_engine.explaining.input_map import lay_out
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
    """A root run that is there stays, since users' runs start from it. Refinements are made for
    today's engine, as far as their verdicts."""
    for name, (data, points) in CURVES.items():
        told = prefixed(progress, name)
        root = api.decompose(f"example:{name}", f"example:{data}", store=store, progress=told)
        store.mark_example("runs", name, root.id)
        for gamma, eta in points:
            api.refine(root, gamma=gamma, eta=eta, progress=told)
        lay_out(root.stored, told)
