"""The paper's three questions: its claim, and an answer worded from a study's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from saved_engine.comparison.cases import CASES
from saved_engine.comparison.paper_study import PaperStudy
from saved_engine.comparison.results import Series
from saved_engine.contract import Contract
from saved_engine.runs.methods import LBMASK, OBS

CONTRACT = Contract()  # the study is judged by the defaults


@dataclass(frozen=True)
class Claim:
    """What the paper reports about a case, as the clauses that fail there."""

    case: str
    method: str
    text: str
    failing: tuple[str, ...] | None  # None: it fails, and the summary does not say on what


@dataclass(frozen=True)
class Question:
    title: str
    paper: str
    claims: tuple[Claim, ...]
    by_method: bool = False

    def answers(self, record: PaperStudy) -> list["Answer"]:
        """One for each claim, so that a case that was left out is named too."""
        series, found = partial(record.series, by_method=self.by_method), []
        for claim in self.claims:
            refitted = series(claim.case, OBS.name) if claim.method == LBMASK.name else None
            found.append(Answer(claim, series(claim.case, claim.method), refitted))
        return found


_PASSES = Claim("dbpedia", "lbmask", "Passes", ())
QUESTIONS = (
    Question(
        "Can it be done?",
        "BERT on DBPedia-14 meets the contract. On AG News its components separate, but they lose "
        "fidelity.",
        (_PASSES, Claim("ag-news", "lbmask", "Loses fidelity", ("fidelity",))),
    ),
    Question(
        "Are both conditions needed?",
        "Yes. Unstructured Wanda keeps fidelity with components that overlap by about 99%, and "
        "structured pruning loses fidelity. LBMask meets both conditions.",
        (
            _PASSES,
            Claim("dbpedia", "wanda", "Faithful; 99% overlap", ("overlap",)),
            Claim("dbpedia", "structured-wanda", "Loses fidelity", ("fidelity",)),
        ),
        by_method=True,
    ),
    Question(
        "Does the architecture matter?",
        "Yes. BERT decomposes, while ResNet and DeiT on CIFAR-10 fail the contract.",
        (_PASSES, Claim("resnet", "lbmask", "Fails", None), Claim("deit", "lbmask", "Fails", None)),
    ),
)


@dataclass(frozen=True)
class Answer:
    claim: Claim
    series: Series
    refitted: Series | None = None  # the same case with refitted weights; not beside pruning

    @property
    def refitted_in_words(self) -> str:
        if not (self.refitted and self.refitted.results):
            return ""
        return f"{self.refitted.spread('disagreement', '.1%')}, {self.refitted.outcome}"

    @property
    def failing(self) -> list[str]:
        """The clauses that fail for every seed."""
        seeds = [result.clauses for result in self.series.results]
        return [name for name in seeds[0] if all(one[name] == "fail" for one in seeds)]

    @property
    def agreement(self) -> str:
        """Whether all seeds bear the claim out, all contradict it, or neither."""
        claimed = self.claim.failing
        results = self.series.results
        if claimed:
            seen = {result.clauses[name] for result in results for name in claimed}
        else:
            seen = {result.status for result in results}
        expected, opposite = ("pass", "fail") if claimed == () else ("fail", "pass")
        return "agrees" if seen == {expected} else "differs" if seen == {opposite} else "unsettled"

    @property
    def sentence(self) -> str:
        series, outcome = self.series, self.series.outcome
        if not series.results:
            return f"{series.name}: not measured in this study."
        words = {"pass": "passes", "fail": "fails", "inconclusive": "inconclusive"}
        result = words.get(outcome, f"depends on the seed ({outcome})")
        result += f" on {' and '.join(self.failing)}" if self.failing else ""
        remark = {
            "agrees": "",
            "differs": " This differs from the paper.",
            "unsettled": " This neither confirms nor contradicts the paper.",
        }[self.agreement]
        if self.refitted_in_words:
            remark += f" With refitted weights: {self.refitted_in_words}."
        return (
            f"{series.name}: {result}, with {series.mean('disagreement'):.1%} disagreement and an "
            f"overlap of {series.mean('overlap'):.2f}.{remark}"
        )


def answers_table(found: Sequence[Answer]) -> pd.DataFrame:
    rows = {
        answer.series.name: {
            "The paper": answer.claim.text,
            "Measured": answer.series.outcome.upper(),
            "Seeds": str(len(answer.series.results)),
            "Disagreement": answer.series.spread("disagreement", ".1%"),
            "With refitted weights": answer.refitted_in_words,
            "Worst overlap": answer.series.spread("overlap", ".2f"),
            "Random masks": f"{answer.series.mean('random_masks'):.1%}",
            "Reference accuracy": f"{answer.series.mean('reference_accuracy'):.1%}",
        }
        for answer in found
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def setups_table(record: PaperStudy) -> pd.DataFrame:
    rows = {
        case.title: {
            "Model": setup["model_name"],
            "Parameters": f"{setup['parameters']:,}",
            "Data": setup["data_name"],
            "Fit rows": f"{setup['split']['fit']:,}",
            "Held-out rows": f"{setup['split']['held_out']:,}",
            "Steps": f"{setup['steps']:,}",
            "Generated inputs": f"{setup['points']:,}",
            "Device": setup["device"],
        }
        for name, case in CASES.items()
        if (setup := record.setups.get(name))
    }
    return pd.DataFrame.from_dict(rows, orient="index")
