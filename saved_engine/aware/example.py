"""The Fashion-MNIST ResNet after decomposition-aware training, and its run."""

from saved_engine import api
from saved_engine.aware.options import AwareOptions
from saved_engine.aware.retraining import retrained_model
from saved_engine.explaining.input_map import lay_out
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store

NAME, DATA = "fashion-resnet-aware", "example:fashion"


def build(store: Store, progress: Progress) -> None:
    """Weights are rounded to float16 before any evidence is computed from them."""
    model = retrained_model(
        stored_run("example:fashion-resnet", store), AwareOptions(), progress=progress
    )
    store.mark_example("models", NAME, model.rounded().store_in(store))
    run = api.decompose(f"example:{NAME}", DATA, store=store, progress=progress)
    store.mark_example("runs", NAME, run.id)
    lay_out(run.stored, progress)
