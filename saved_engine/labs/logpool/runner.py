"""Run a whole study, on the trained model and its scrambled controls, and store it."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
import transformers

from saved_engine.devices import exact_float32, pick_device
from saved_engine.errors import InputError
from saved_engine.labs.logpool import models
from saved_engine.labs.logpool.examine import examine
from saved_engine.labs.logpool.partitions import parse_grouping
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.study import (
    KIND,
    TEXTS_FILE,
    Study,
    StudyRecord,
    StudyTexts,
    variant_files,
)
from saved_engine.labs.logpool.texts import Corpus, hold_out_half
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.storage.arrays import read_arrays, write_arrays
from saved_engine.storage.folders import digest
from saved_engine.storage.records import Record
from saved_engine.storage.store import Store

STAGE_FILE = "findings.safetensors"
METHOD_VERSION = 1  # raise it when the same request would give other measurements


def run_study(
    store: Store,
    model: str,
    corpora: Sequence[Corpus],
    settings: LogpoolSettings,
    device: str | None = None,
    progress: Progress = silent,
) -> Study:
    """The stored study, computed first if need be. Bad input is refused before the slow work.

    Each variant's measurements are stored as they finish, so a cancelled study resumes where it
    stopped, and asking for more scrambles computes only the new ones.
    """
    names = tuple(corpus.name for corpus in corpora)
    if not names or len(set(names)) < len(names):
        raise InputError("Give at least one corpus, and a different name or file name to each.")
    progress("Loading the model", 0, 1)
    place, source = pick_device(device), models.ModelSource(model)
    if settings.grouping is not None:
        parse_grouping(settings.grouping, source.components)
    documents = []
    for index, corpus in enumerate(corpora):
        tokenised = source.tokenise(corpus, index, settings.max_tokens)
        documents += hold_out_half(tokenised, corpus.name, settings.seed)
    sizes = [document.positions for document in documents]
    models.require_memory(source.config, sum(sizes), max(sizes), place)
    weights = models.weights_digest(source.load("cpu"))
    config = source.config.to_diff_dict() | {"transformers_version": None}
    inputs = digest(METHOD_VERSION, weights, config, documents)

    def measure(scramble: int, folder: Path) -> Record:
        network = source.load(place, scramble, settings.seed)
        title = f"Scrambled {scramble} of {settings.scrambles}" if scramble else "Trained model"
        with exact_float32():
            found = examine(network, documents, settings, prefixed(progress, title), not scramble)
        arrays = found._asdict().items()
        narrow = {name: a.astype("f4" if a.dtype.kind == "f" else "i4") for name, a in arrays}
        write_arrays(folder / STAGE_FILE, narrow)
        return Record()

    def build(folder: Path) -> StudyRecord:
        files = variant_files(settings.scrambles)
        for scramble, file in enumerate(files.values()):
            stage_id = digest(inputs, asdict(replace(settings, scrambles=1)), scramble)
            stage = store.ensure("stages", stage_id, partial(measure, scramble))
            shutil.copyfile(stage.file(STAGE_FILE), folder / file)
        mentioned = np.unique(read_arrays(folder / files["trained"])["top_ids"]).tolist()
        vocabulary = {token: source.token_text(token) for token in mentioned}
        texts = StudyTexts(source.components, tuple(documents), vocabulary)
        (folder / TEXTS_FILE).write_bytes(msgspec.json.encode(texts))
        versions = {"torch": str(torch.__version__), "transformers": transformers.__version__}
        family = source.family.title
        return StudyRecord(model, family, weights, names, settings, str(place), versions)

    with store.using():
        return Study.read(store.ensure(KIND, digest(inputs, names, asdict(settings)), build))
