"""Run a whole study, on the trained model and its scrambled controls, and store it."""

import json
import shutil
import timeit
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path

import numpy as np
import torch
import transformers

from saved_engine.devices import exact_float32, pick_device
from saved_engine.errors import InputError
from saved_engine.labs.logpool import cost, models
from saved_engine.labs.logpool.examine import Examination
from saved_engine.labs.logpool.findings import Findings
from saved_engine.labs.logpool.partitions import parse_grouping
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.stored import (
    KIND,
    TEXTS_FILE,
    LogpoolRecord,
    LogpoolStudy,
    findings_file,
)
from saved_engine.labs.logpool.texts import Corpus, Document, hold_out_half
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.storage.folders import Entry, digest
from saved_engine.storage.records import Record
from saved_engine.storage.store import Store

STAGE_FILE = "findings.safetensors"
METHOD_VERSION = 1  # raise it when the same request would give other findings


@dataclass(frozen=True)
class LogpoolPlan:
    """A request that has passed every check that needs no weights."""

    source: models.ModelSource
    corpora: tuple[str, ...]
    documents: tuple[Document, ...]
    settings: LogpoolSettings
    device: torch.device

    def estimate_seconds(self) -> float:
        """A rough time for the whole study, at the speed of one trial product on the device."""
        config, size = self.source.config, 1024
        trial = torch.ones(size, size, device=self.device)
        # Reading a value makes the clock wait for a GPU.
        seconds = timeit.repeat(lambda: (trial @ trial)[0, 0].item(), number=1, repeat=3)
        speed = 2 * size**3 / min(seconds)
        shape = cost.Shape(len(self.source.components), config.hidden_size, config.vocab_size)
        positions = sum(document.positions for document in self.documents)
        return cost.estimate_seconds(shape, self.settings, len(self.corpora), positions, speed)


def plan_study(
    model: str, corpora: Sequence[Corpus], settings: LogpoolSettings, device: str | None = None
) -> LogpoolPlan:
    """Check the request, so that nothing is refused after minutes of work."""
    names = tuple(corpus.name for corpus in corpora)
    if not names or len(set(names)) < len(names):
        raise InputError("Give at least one corpus, and a different name or file name to each.")
    place, source = pick_device(device), models.open_model(model)
    if settings.grouping is not None:
        parse_grouping(settings.grouping, source.components)
    documents: list[Document] = []
    for index, corpus in enumerate(corpora):
        tokenised = source.tokenise(corpus, index, settings.max_tokens)
        documents += hold_out_half(tokenised, corpus.name, settings.seed)
    sizes = [document.positions for document in documents]
    models.require_memory(source.config, positions=sum(sizes), longest=max(sizes), device=place)
    return LogpoolPlan(source, names, tuple(documents), settings, place)


def run_study(store: Store, plan: LogpoolPlan, progress: Progress = silent) -> LogpoolStudy:
    """The stored study for this plan, computed first if need be.

    Each model's findings are stored as they finish, so a cancelled study resumes where it
    stopped, and asking for more scrambles computes only the new ones.
    """
    progress("Loading the model", 0, 1)
    weights = models.weights_digest(plan.source.load("cpu"))
    config = plan.source.config.to_diff_dict() | {"transformers_version": None}
    documents = [astuple(document) for document in plan.documents]
    inputs = digest(METHOD_VERSION, weights, config, documents)

    def build(folder: Path) -> LogpoolRecord:
        for scramble in range(plan.settings.scrambles + 1):
            stage = _stage(store, plan, inputs, scramble, progress)
            shutil.copyfile(stage.file(STAGE_FILE), folder / findings_file(scramble))
        mentioned = np.unique(Findings.load(folder / findings_file(0)).top_ids).tolist()
        texts = {
            "components": plan.source.components,
            "documents": documents,
            "vocabulary": {token: plan.source.token_text(token) for token in mentioned},
        }
        (folder / TEXTS_FILE).write_text(json.dumps(texts), encoding="utf-8")
        return LogpoolRecord(
            model=plan.source.name,
            family=plan.source.family.title,
            weights_sha256=weights,
            corpora=plan.corpora,
            settings=plan.settings,
            device=str(plan.device),
            versions={"torch": str(torch.__version__), "transformers": transformers.__version__},
        )

    name = digest(inputs, plan.corpora, asdict(plan.settings))
    with store.using():
        return LogpoolStudy.read(store.ensure(KIND, name, build))


def _stage(
    store: Store, plan: LogpoolPlan, inputs: str, scramble: int, progress: Progress
) -> Entry:
    """The findings on one model: the trained one for scramble 0, otherwise a control."""
    settings = plan.settings
    subject = f"Scrambled {scramble} of {settings.scrambles}" if scramble else "Trained model"

    def build(folder: Path) -> Record:
        model = plan.source.load(plan.device, scramble, settings.seed)
        report = prefixed(progress, subject)
        with exact_float32():
            examination = Examination(model, plan.documents, plan.corpora, settings, report)
            examination.findings(with_tokens=not scramble).save(folder / STAGE_FILE)
        return Record()

    name = digest(inputs, asdict(replace(settings, scrambles=1)), scramble)
    return store.ensure("stages", name, build)
