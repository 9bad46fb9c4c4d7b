"""What the paper's abstract claims, set beside what stored studies measured."""

from collections.abc import Sequence

import pandas as pd

from saved_engine.labs.logpool import summary
from saved_engine.labs.logpool.stored import LogpoolStudy

CLAIMS = {
    "Random partitions": "Often feasible on Llama 3.1 8B, rarely on Pythia 1.4B and never on "
    "Gemma 2 2B.",
    "Search": "Finds a feasible partition in all but one trained setting.",
    "Scrambled weights": "Both collapse.",
}


def claims_table(studies: Sequence[LogpoolStudy]) -> pd.DataFrame:
    """A row per question; the paper's answer in one column and each study's in its own."""
    columns = [pd.Series(CLAIMS, name="The paper claims")]
    columns += [
        pd.Series(_measured(study), index=list(CLAIMS), name=f"We measured: {study.model}")
        for study in studies
    ]
    return pd.concat(columns, axis=1)


def _measured(study: LogpoolStudy) -> list[str]:
    corpora, controls = range(len(study.corpora)), list(study.subjects)[1:]
    uniform, found = [], []
    for corpus, name in enumerate(study.corpora):
        null = summary.nulls(study, "trained", corpus)[0]
        uniform.append(f"{null.feasible} of {len(null.scores)} on {name}")
        best = summary.reference_estimate(study, "trained", corpus)
        found.append(f"{best.verdict} on {name} ({best.score:+.2f})")
    pairs = [(control, corpus) for control in controls for corpus in corpora]
    drawn = [null for pair in pairs for null in summary.nulls(study, *pair)]
    searched = [summary.reference_estimate(study, *pair) for pair in pairs]
    return [
        f"Uniform draws feasible: {', '.join(uniform)}.",
        f"Held out: {', '.join(found)}.",
        f"Feasible: {sum(null.feasible for null in drawn)} of "
        f"{sum(len(null.scores) for null in drawn)} random partitions and "
        f"{sum(each.feasible for each in searched)} of {len(searched)} searches.",
    ]
