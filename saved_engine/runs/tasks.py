"""What the worker can be asked to do.

A task is a function `(store, progress, **params) -> dict`, with JSON on both sides. It is named
here by its import path, so that queueing a job imports nothing heavy.
"""

TASKS = {
    "decompose": "saved_engine.tasks:decompose",
    "refine": "saved_engine.tasks:refine",
    "search": "saved_engine.tasks:search",
    "confirm": "saved_engine.tasks:confirm",
    "sweep": "saved_engine.tasks:sweep",
    "train": "saved_engine.tasks:train",
    "aware": "saved_engine.aware.runs:aware_task",
    "inspect": "saved_engine.tasks:inspect",
    "map": "saved_engine.tasks:lay_out_map",
    "diagnose": "saved_engine.diagnosis.tasks:diagnose",
    "diagnose-maps": "saved_engine.diagnosis.tasks:map_layers",
    "diagnose-restore": "saved_engine.diagnosis.tasks:restore",
    "diagnose-follow": "saved_engine.diagnosis.tasks:follow",
    "export": "saved_engine.components.tasks:export_task",
    "repair": "saved_engine.components.tasks:repair_task",
    "verify": "saved_engine.components.tasks:verify_task",
    "kernel": "saved_engine.labs.kernel.deep.runner:train_task",
    "kernel-layers": "saved_engine.labs.kernel.model_layers:layers_task",
    "logpool": "saved_engine.labs.logpool.study:study_task",
}
