"""A study as JSON, as tables and in words. The command line and the page show the same ones."""

import textwrap
from dataclasses import asdict
from typing import Any

import pandas as pd

from saved_engine.labs.logpool import summary
from saved_engine.labs.logpool.findings import SEARCH
from saved_engine.labs.logpool.intervals import Estimate, feasible
from saved_engine.labs.logpool.stored import LogpoolStudy

MEANINGS = {
    "feasible": "every group does at least as well in the pool as alone",
    "infeasible": "at least one group would do better alone",
    "inconclusive": "the texts do not settle whether every group gains",
    "borderline": "the worst group neither gains nor loses",
}


def estimate_json(found: Estimate) -> dict[str, Any]:
    return {
        "gaps": found.gaps.tolist(),
        "feasible": found.feasible,
        "score": found.score,
        "verdict": found.verdict,
        "score_interval": found.interval,
        "gap_intervals": found.gap_intervals.tolist(),
        "documents": found.documents,
        "warning": found.warning,
    }


def study_json(study: LogpoolStudy) -> dict[str, Any]:
    """Everything the page shows, by model and then by corpus."""
    return {
        "study": study.id,
        "model": study.model,
        "settings": asdict(study.settings),
        "components": study.components,
        "positions": int(study.sizes.sum()),
        "exactness": exactness(study),
        "results": {
            subject: {
                name: _corpus_json(study, subject, corpus)
                for corpus, name in enumerate(study.corpora)
            }
            for subject in study.subjects
        },
    }


def _corpus_json(study: LogpoolStudy, subject: str, corpus: int) -> dict[str, Any]:
    findings, atomic = study.subjects[subject], summary.atomic_estimate(study, subject, corpus)
    moved = [summary.transfer(study, subject, corpus, to) for to in range(len(study.corpora))]
    return {
        "labels": findings.reference[corpus].tolist(),
        "groups": [asdict(group) for group in summary.groups(study, subject, corpus)],
        "held_out": estimate_json(moved[corpus].reference),
        "search": estimate_json(summary.reference_estimate(study, subject, corpus, half=SEARCH)),
        "best_by_generation": findings.history[corpus, :, 0].tolist(),
        "atomic": estimate_json(atomic) | {"share_gaining": float(feasible(atomic.gaps).mean())},
        "nulls": {
            null.name: {
                "feasible": null.feasible,
                "interval": null.interval,
                "p": null.p,
                "mass_mismatch": null.mismatch,
                "scores": null.scores.tolist(),
            }
            for null in summary.nulls(study, subject, corpus)
        },
        "transfer": {
            name: estimate_json(each.reference)
            | {"atomic_spearman": each.spearman, "kept_verdict": each.kept_verdict}
            for name, each in zip(study.corpora, moved, strict=True)
        },
    }


def exactness(study: LogpoolStudy) -> dict[str, float]:
    """The largest relative errors over the trained model and every control."""
    residual, logits = zip(*(each.errors for each in study.subjects.values()), strict=True)
    return {"residual": float(max(residual)), "logits": float(max(logits))}


def with_interval(value: float, interval: Any, digits: int = 2) -> str:
    if interval[0] == interval[1] != 0:
        return f"{value:+.{digits}f} [no interval]"
    return f"{value:+.{digits}f} [{interval[0]:+.{digits}f}, {interval[1]:+.{digits}f}]"


def headline(study: LogpoolStudy, corpus: int) -> str:
    """The answer for one corpus, with the controls' beside it. It holds none of the user's text."""
    trained, *controls = (summary.reference_estimate(study, s, corpus) for s in study.subjects)
    whose = "The best partition found" if study.searched else "Your grouping"
    passing = sum(control.feasible for control in controls)
    text = f"{whose} is {trained.verdict} on held-out text: {MEANINGS[trained.verdict]}."
    if study.searched and trained.verdict == "infeasible":
        text += " A longer search, or more text, might still find a feasible one."
    if not passing:
        return f"{text} With scrambled weights the score is below zero."
    return (
        f"{text} Scrambled weights reach a feasible score in {passing} of {len(controls)} "
        "controls, so feasibility is no sign of learning here."
    )


def text_title(study: LogpoolStudy, document: int) -> str:
    """How a text begins, and which half it is in."""
    text = study.documents[document]
    start = textwrap.shorten("".join(text.tokens), 70, placeholder=" …")
    return f"{document + 1}. {start}{' (held out)' * text.held_out}"


def reference_table(study: LogpoolStudy, corpus: int) -> pd.DataFrame:
    rows = []
    for subject in study.subjects:
        held_out = summary.reference_estimate(study, subject, corpus)
        seen = summary.reference_estimate(study, subject, corpus, half=SEARCH)
        groups = summary.groups(study, subject, corpus)
        rows.append(
            {
                "Weights": subject,
                "Verdict": held_out.verdict,
                "Held-out score [95%]": with_interval(held_out.score, held_out.interval),
                "Search score" if study.searched else "Other half": f"{seen.score:+.2f}",
                "Group sizes": " / ".join(str(len(group.members)) for group in groups),
                "Mass shares": " / ".join(f"{group.mass_share:.0%}" for group in groups),
            }
        )
    return pd.DataFrame(rows)


def null_table(study: LogpoolStudy, corpus: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Weights": subject,
            "Null": null.name,
            "Feasible": f"{null.feasible} of {len(null.scores)}",
            "95% interval": "{:.0%} to {:.0%}".format(*null.interval),
            "p of the reference": f"{null.p:.3f}",
            "Mass mismatch": f"{null.mismatch:.2f}",
        }
        for subject in study.subjects
        for null in summary.nulls(study, subject, corpus)
    )


def transfer_tables(study: LogpoolStudy, subject: str) -> dict[str, pd.DataFrame]:
    """Measure → source × target table, with the held-out values on the diagonal."""
    corpora = range(len(study.corpora))
    cells = pd.DataFrame(
        [[summary.transfer(study, subject, source, to) for to in corpora] for source in corpora],
        index=[f"from {name}" for name in study.corpora],
        columns=[f"to {name}" for name in study.corpora],
    )
    return {
        "Score of the frozen partition [95%]": cells.map(
            lambda cell: with_interval(cell.reference.score, cell.reference.interval)
        ),
        "Rank correlation of the atomic gaps": cells.map(
            lambda cell: "undefined" if cell.spearman is None else f"{cell.spearman:.2f}"
        ),
        "Uniform partitions that keep their verdict": cells.map(
            lambda cell: f"{cell.kept_verdict:.0%}"
        ),
    }


def study_text(study: LogpoolStudy) -> str:
    """The whole study for a terminal."""
    errors = exactness(study)
    parts = [
        f"Study {study.id}: {study.model}, {len(study.components)} components, "
        f"{study.sizes.sum()} positions, {study.settings.convention} convention. Scores are in "
        f"nats.\nThe parts add up to within {errors['logits']:.0e} of the largest logit."
    ]
    for corpus, name in enumerate(study.corpora):
        parts.append(f"== {name} ==\n{headline(study, corpus)}")
        parts += filter(None, [summary.reference_estimate(study, "trained", corpus).warning])
        for table in (reference_table(study, corpus), null_table(study, corpus)):
            parts.append(table.to_string(index=False))
    tables = {subject: transfer_tables(study, subject) for subject in study.subjects}
    for measure in tables["trained"]:
        joined = pd.concat({subject: found[measure] for subject, found in tables.items()})
        parts.append(f"== {measure} ==\n{joined.to_string()}")
    return "\n\n".join(parts)
