"""The log-pool studies that the lab opens on, sized for a few minutes on two CPU cores."""

from saved_engine.labs.logpool.runner import run_study
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.study import KIND
from saved_engine.labs.logpool.texts import shipped_corpora
from saved_engine.progress import Progress, prefixed
from saved_engine.storage.store import Store

MODELS = {"distilgpt2": "distilbert/distilgpt2", "pythia-70m": "EleutherAI/pythia-70m"}
SETTINGS = LogpoolSettings(draws=50, population=16, generations=10, scrambles=1, max_tokens=13)


def build(store: Store, progress: Progress) -> None:
    """Compute in the user's store, where stages survive an interruption; ship only the result."""
    for name, model in MODELS.items():
        report = prefixed(progress, name)
        study = run_study(Store(), model, shipped_corpora(), SETTINGS, "cpu", report)
        store.ensure(KIND, study.id, Store().get(KIND, study.id).copier())
        replaced = store.examples(KIND).get(name, study.id)
        store.mark_example(KIND, name, study.id)
        if replaced != study.id:
            store.delete(KIND, replaced)
