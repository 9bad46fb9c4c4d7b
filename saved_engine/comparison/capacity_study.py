"""Running the study of spare capacity: many models, each decomposed in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from saved_engine.analysis.capacity import CapacityStudy, ModelResult
from saved_engine.aware.options import AwareOptions
from saved_engine.comparison.cases import StudySources
from saved_engine.comparison.run_cases import trained_once
from saved_engine.contract import Contract
from saved_engine.data.options import DataOptions
from saved_engine.errors import InputError
from saved_engine.estimates.spare_capacity import halving_error
from saved_engine.models.options import ModelOptions
from saved_engine.pipeline import sources
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.runs.methods import OBS
from saved_engine.runs.plan import Plan, Settings, Subject
from saved_engine.runs.run import StoredRun
from saved_engine.storage.store import Store

STEPS, POINTS = 300, 256
FASHION, WORDNET = "example:fashion", "example:wordnet"
DATA_TITLES = {
    FASHION: "Fashion-MNIST",
    WORDNET: "WordNet",
    "cifar_test": "CIFAR-10",
    "ag_news": "AG News",
}


@dataclass(frozen=True)
class ModelCase:
    family: str
    name: str
    arch: str
    data: str  # an example, or a field of `StudySources`
    epochs: int
    width: float = 1.0
    size: int | None = None
    aware_steps: int = 0
    max_rows: int | None = None

    @property
    def title(self) -> str:
        return f"{self.name}, {DATA_TITLES[self.data]}"


def _widths(family: str, name: str, data: str, epochs: int, *widths: float) -> dict[str, ModelCase]:
    prefix = f"{DATA_TITLES[data].lower().replace(' ', '-')}-{family}"
    return {
        f"{prefix}-{width:g}": ModelCase(family, f"{name} ×{width:g}", family, data, epochs, width)
        for width in widths
    }


MODEL_CASES = {
    **_widths("resnet", "ResNet", FASHION, 6, 0.25, 0.5, 1, 2),
    **_widths("deit", "DeiT", FASHION, 8, 0.25, 0.5, 1),
    **_widths("resnet", "ResNet", "cifar_test", 6, 0.5, 1, 2),
    **_widths("deit", "DeiT", "cifar_test", 8, 0.5, 1),
    **_widths("bert-scratch", "BERT from scratch", WORDNET, 3, 0.125, 0.25, 0.5, 1),
    **_widths("bert-scratch", "BERT from scratch", "ag_news", 2, 0.25),
    "wordnet-bert-128": ModelCase("pretrained bert", "BERT-tiny", "bert-tiny", WORDNET, 2),
    "wordnet-bert-384": ModelCase(
        "pretrained bert",
        "MiniLM-L6",
        "sentence-transformers/all-MiniLM-L6-v2",
        WORDNET,
        2,
        max_rows=5_000,
    ),
    "ag-news-bert-128": ModelCase("pretrained bert", "BERT-tiny", "bert-tiny", "ag_news", 2),
    "cifar-10-resnet18": ModelCase(
        "pretrained resnet", "ResNet-18 at 64 px", "timm:resnet18.a1_in1k", "cifar_test", 3, size=64
    ),
}
AWARE_STEPS = {
    "fashion-mnist-resnet-0.25": AwareOptions.steps,
    "fashion-mnist-deit-0.5": AwareOptions.steps,
    "cifar-10-resnet-0.5": AwareOptions.steps,
    "cifar-10-deit-0.5": AwareOptions.steps,
    "wordnet-bert-128": AwareOptions.steps,
    "cifar-10-resnet18": 400,
}
MODEL_CASES |= {
    f"{name}-aware": replace(
        MODEL_CASES[name],
        family="aware",
        name=f"{MODEL_CASES[name].name}, aware",
        aware_steps=steps,
    )
    for name, steps in AWARE_STEPS.items()
}


def run_capacity_study(
    given: StudySources,
    out: Path,
    *,
    only: Sequence[str] | None = None,
    settings: Settings,
    max_rows: int | None = None,
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
) -> CapacityStudy:
    """Add to the record at `out` after every model. What is stored is not computed again."""
    if unknown := [name for name in only or () if name not in MODEL_CASES]:
        raise InputError(f"The study has no case '{unknown[0]}'. Use: {', '.join(MODEL_CASES)}.")
    store, study = store or Store(), CapacityStudy([])
    for name in only or MODEL_CASES:
        case = MODEL_CASES[name]
        report = prefixed(progress, case.title)
        subject = _subject(
            case, given, DataOptions(max_rows=max_rows or case.max_rows), device, store, report
        )
        plan = Plan.cold(subject, settings, Contract())
        frozen, refitted = (
            execute(store, one, device=device, progress=report, verdict_only=True)
            for one in (plan, plan.changed(method=OBS.name))
        )
        result = _result(name, frozen, refitted, LoadedSubject.open(store, subject, device))
        earlier = CapacityStudy.read(out).results if out.exists() else []
        by_case = {one.case: one for one in (*earlier, result)}
        study = CapacityStudy([by_case[known] for known in MODEL_CASES if known in by_case])
        study.write(out)
    return study


def _subject(
    case: ModelCase,
    given: StudySources,
    options: DataOptions,
    device: str | None,
    store: Store,
    progress: Progress,
) -> Subject:
    """CIFAR-10 models train on its training images, and are decomposed on its test images."""
    read = sources.prepare_data(getattr(given, case.data, case.data), options, store, progress)
    data, held_out = read.data, None
    if case.data == "cifar_test":
        data, held_out = sources.read_source(given.cifar_train, options, store, progress), read.data
    recipe = {"epochs": case.epochs, "width": case.width, "size": case.size}
    model = trained_once(case.arch, data, held_out, device, store, progress, **recipe)
    if case.aware_steps:
        aware = AwareOptions(steps=case.aware_steps)
        model = trained_once(
            None, data, held_out, device, store, progress, model=model, aware=aware
        )
    return sources.with_model(read, model, options, ModelOptions(), store).stored(store)


def _result(name: str, run: StoredRun, refitted: StoredRun, loaded: LoadedSubject) -> ModelResult:
    case, verdict, counts = MODEL_CASES[name], run.verdict(), run.record.counts
    held_out = loaded.split.held_out
    return ModelResult(
        case=name,
        title=case.title,
        family=case.family,
        kind=run.record.inputs,
        unit_parameters=counts.reference.unit_parameters,
        accuracy=float((loaded.logits()[held_out].argmax(1) == loaded.labels[held_out]).mean()),
        halving_error=halving_error(loaded.model, loaded.data, held_out),
        disagreement=verdict.disagreement,
        samples=verdict.samples,
        status=verdict.status,
        reference_flops=counts.reference.flops,
        component_flops=max(component.flops for component in counts.components),
        refitted_disagreement=refitted.verdict().disagreement,
        refitted_status=refitted.verdict().status,
    )
