"""What the worker can be asked to do.

A task is a function `(store, progress, **params) -> dict`, with JSON on both sides. It is named
here by its import path, so that queueing a job imports nothing heavy.
"""

TASKS = {
    "decompose": "saved_engine.pipeline.tasks:decompose",
    "refine": "saved_engine.pipeline.tasks:refine",
    "search": "saved_engine.pipeline.tasks:search",
    "sweep": "saved_engine.pipeline.tasks:sweep",
    "train": "saved_engine.pipeline.tasks:train",
    "inspect": "saved_engine.pipeline.tasks:inspect",
    "map": "saved_engine.pipeline.tasks:lay_out_map",
    "kernel": "saved_engine.labs.kernel.deep.runner:train_task",
    "kernel-layers": "saved_engine.labs.kernel.model_layers:layers_task",
    "logpool": "saved_engine.labs.logpool.study:study_task",
}
