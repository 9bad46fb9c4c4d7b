"""A study as JSON, as tables and in words. The command line and the page show the same ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from saved_engine.labs.logpool.intervals import Estimate
from saved_engine.labs.logpool.study import Study
from saved_engine.labs.logpool.summary import Result, summarise
from saved_engine.labs.logpool.texts import visible
from saved_engine.storage.records import to_json

MEANINGS = {
    "feasible": "every group does at least as well in the pool as alone",
    "infeasible": "at least one group would do better alone",
    "inconclusive": "the texts do not settle whether every group gains",
    "borderline": "the worst group neither gains nor loses",
}


def study_json(study: Study) -> dict[str, Any]:
    return {
        "study": study.id,
        "model": study.record.model,
        "settings": to_json(study.record.settings),
        "components": study.texts.components,
        "positions": int(study.sizes.sum()),
        "exactness": _exactness(study),
        "results": to_json(summarise(study)),
    }


def study_text(study: Study) -> str:
    """The whole study for a terminal."""
    results = summarise(study)
    parts = [f"Study {study.id} of {study.record.model}. {overview(study)}"]
    for corpus in study.record.corpora:
        variants = {variant: results[variant][corpus] for variant in results}
        parts.append(f"== {corpus} ==\n{headline(variants)}")
        parts += filter(None, [variants["trained"].held_out.warning])
        for table in (score_table, null_table, transfer_table):
            parts.append(table(variants).to_string(index=False))
    return "\n\n".join(parts)


def overview(study: Study) -> str:
    return (
        f"{study.record.family}, {len(study.texts.components)} components; {len(study.sizes)} "
        f"texts, {study.sizes.sum():,} positions; {study.record.settings.convention} convention. "
        f"Scores are in nats. The parts add up to within {_exactness(study)['logits']:.0e} of the "
        "largest logit."
    )


def _exactness(study: Study) -> dict[str, float]:
    """The largest relative errors over the trained model and every control."""
    residual, logits = np.max([each.errors for each in study.variants.values()], axis=0).tolist()
    return {"residual": residual, "logits": logits}


def with_interval(value: float, interval: Sequence[float], digits: int = 2) -> str:
    if interval[0] == interval[1] != 0:
        return f"{value:+.{digits}f} [no interval]"
    return f"{value:+.{digits}f} [{interval[0]:+.{digits}f}, {interval[1]:+.{digits}f}]"


def score_text(found: Estimate) -> str:
    return with_interval(found.score, found.score_interval)


def headline(variants: Mapping[str, Result]) -> str:
    """The answer for one corpus, with the controls' beside it. It holds none of the user's text."""
    trained, *controls = (result.held_out for result in variants.values())
    searched = bool(variants["trained"].best_by_generation)
    whose = "The best partition found" if searched else "Your grouping"
    text = f"{whose} is {trained.verdict} on held-out text: {MEANINGS[trained.verdict]}."
    if searched and trained.verdict == "infeasible":
        text += " A longer search, or more text, might still find a feasible one."
    if passing := sum(control.feasible for control in controls):
        return (
            f"{text} Scrambled weights reach a feasible score in {passing} of {len(controls)} "
            "controls, so feasibility is no sign of learning here."
        )
    return f"{text} With scrambled weights the score is below zero."


def score_table(variants: Mapping[str, Result]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Weights": variant,
            "Verdict": each.held_out.verdict,
            "Held-out score [95%]": score_text(each.held_out),
            "On the search half": f"{each.search.score:+.2f}",
            "Group sizes": " / ".join(str(len(group.members)) for group in each.groups),
            "Mass shares": " / ".join(f"{group.mass_share:.0%}" for group in each.groups),
        }
        for variant, each in variants.items()
    )


def null_table(variants: Mapping[str, Result]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Weights": variant,
            "Null": name,
            "Feasible": f"{null.feasible} of {len(null.scores)}",
            "95% interval": "{:.0%} to {:.0%}".format(*null.interval),
            "p of the reference": f"{null.p:.3f}",
            "Mass mismatch": f"{null.mass_mismatch:.2f}",
        }
        for variant, result in variants.items()
        for name, null in result.nulls.items()
    )


def transfer_table(variants: Mapping[str, Result]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Weights": variant,
            "Tried on": corpus,
            "Score [95%]": score_text(each),
            "Correlation of atomic gaps": _two_digits(each.atomic_spearman),
            "Uniform draws that keep their verdict": f"{each.kept_verdict:.0%}",
        }
        for variant, result in variants.items()
        for corpus, each in result.transfer.items()
    )


def _two_digits(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def next_tokens(study: Study, document: int, position: int) -> pd.DataFrame:
    """What the trained model, and each group alone, expects after token `position` (from 1)."""
    trained, at = study.variants["trained"], study.positions(document).start + position - 1
    gaps = trained.reference_gaps[study.texts.documents[document].corpus, :, at]
    titles = [*(f"Group {group}, gap {gap:+.2f}" for group, gap in enumerate(gaps)), "Full model"]
    tokens = pd.DataFrame(trained.top_ids[at].T, columns=titles).map(study.texts.vocabulary.get)
    shares = pd.DataFrame(trained.top_probabilities[at].T, columns=titles)
    return tokens.map(visible) + shares.map("  ({:.2%})".format)
