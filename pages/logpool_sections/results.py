"""A stored study, with a scrambled control beside every result."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import streamlit as st

from pages.common import chart, store, widgets
from pages.common.url_controls import KEPT, read, remember, remembered, showing_one_of
from saved_engine.labs.logpool import figures, report
from saved_engine.labs.logpool.study import HELD_OUT, SEARCH, Study, catalogue, open_study
from saved_engine.labs.logpool.summary import Result, summarise

CONTEXT_TOKENS = 60
CONTROL_HELP = "The same model with each weight tensor replaced by noise of its mean and spread."

_summarise = st.cache_resource(max_entries=4, hash_funcs={Study: lambda each: each.id})(summarise)


@dataclass(frozen=True)
class Shown:
    study: Study
    corpus: int
    variants: dict[str, Result]  # on that corpus
    control: str

    def side_by_side(self) -> Iterator[tuple[str, Result]]:
        """Yield the trained model and then the control, each inside its own headed column."""
        for column, name in zip(st.columns(2, gap="large"), ("trained", self.control), strict=True):
            with column:
                st.markdown(f"##### {name.capitalize()}")
                yield name, self.variants[name]


def choose() -> Shown:
    """Let the user pick a study, a corpus and a control, and show the main result."""
    studies = catalogue(store())
    left, middle, right = st.columns([3, 1, 1])
    asked = remembered("study")  # an id, or the study's line in the list
    name = next((one for one in studies if asked in (one, studies[one])), next(iter(studies)))
    arguments = showing_one_of(studies, "study", name, partial(remember, "study"), studies.get)
    left.selectbox("Study", **arguments)
    study = open_study(store(), name)
    corpus = middle.selectbox("Texts", study.record.corpora, key="texts", **KEPT)
    controls = list(study.variants)[1:]
    control = right.selectbox("Control", controls, key="control", help=CONTROL_HELP, **KEPT)
    variants = {variant: results[corpus] for variant, results in _summarise(study).items()}
    st.markdown(f"**{report.headline(variants)}**")
    st.table(report.score_table(variants), hide_index=True)
    st.caption(f"{report.overview(study)} A group's mass is the size of its output.")
    if warning := variants["trained"].held_out.warning:
        st.warning(warning, icon=":material/warning:")
    return Shown(study, study.record.corpora.index(corpus), variants, control)


def atomic(shown: Shown) -> None:
    st.markdown(
        "Each component as a group of its own. Only its direct effect on the logits counts, and "
        "gaps do not add up: a group's gap cannot be read off its members'."
    )
    everyone = [result.atomic for result in shown.variants.values()]
    for variant, result in shown.side_by_side():
        figure = figures.atomic_map(shown.study.texts.components, result.atomic, everyone)
        reading = f"Blue gains and orange loses: {result.atomic.share_gaining:.0%} have a gap ≥ 0."
        chart(figure, reading, key=f"atomic-{variant}")


def random_partitions(shown: Shown) -> None:
    st.markdown(
        "Does any grouping work, or only a chosen one? **Uniform** draws are wholly random. "
        "**Size-matched** ones keep the group sizes of the reference partition (the search's best, "
        "or yours). **Residual-matched** ones also roughly keep each group's mass."
    )
    for variant, result in shown.side_by_side():
        reading = "A dot per partition; blue ones are feasible. The dashed line is the reference."
        chart(figures.null_scores(result), reading, key=f"nulls-{variant}")
    st.table(report.null_table(shown.variants), hide_index=True)
    st.caption(
        "p is the share of draws, counting the reference itself, that score at least as well as "
        "the reference. Mass mismatch runs from 0 (the same mass in each group) to 1."
    )


def reference(shown: Shown) -> None:
    st.markdown("The search's best partition, or your own grouping, scored on the held-out texts.")
    for variant, result in shown.side_by_side():
        reading = "Gaps with 95% intervals. A group with almost no mass always has a gap near 0."
        chart(figures.group_gaps(result), reading, key=f"gaps-{variant}")
        members = figures.partition_map(shown.study.texts.components, result.labels)
        chart(members, "Each component's group.", key=f"members-{variant}")
        if result.best_by_generation:
            curve = figures.search_curve(shown.study.variants[variant].history[shown.corpus])
            chart(curve, "The search's own score is biased upwards.", key=f"search-{variant}")
    with st.expander("The trained model's partition as labels, to edit and run as your own"):
        st.code(",".join(map(str, shown.variants["trained"].labels)), None, wrap_lines=True)


def transfer(shown: Shown) -> None:
    st.markdown(
        "Do results from the search half of the chosen texts hold on the held-out half of each "
        "corpus? *Atomic* gaps are those of single components; their correlation is Spearman's."
    )
    st.dataframe(report.transfer_table(shown.variants), hide_index=True, height="content")


def tokens(shown: Shown) -> None:
    study, documents = shown.study, shown.study.texts.documents

    def title(index: int) -> str:
        start = textwrap.shorten("".join(documents[index].tokens), 70, placeholder=" …")
        return f"{index + 1}. {start}{' (held out)' * documents[index].held_out}"

    left, right = st.columns(2, gap="large")
    texts = study.half(shown.corpus, HELD_OUT) + study.half(shown.corpus, SEARCH)
    document = read("text", texts, texts[0])
    arguments = showing_one_of(texts, "text", document, partial(remember, "text"), title)
    left.selectbox("Text", **arguments)
    words = documents[document].tokens
    position, last = len(words) // 2, len(words) - 1
    if last > 1:
        position = widgets.number(right.slider, "Position", (1, last), "position", position)
    st.code("".join(words[: position + 1][-CONTEXT_TOKENS:]) + " ___", None, wrap_lines=True)
    st.dataframe(report.next_tokens(study, document, position), hide_index=True)
    st.caption("What each group alone, and the trained model, expects next. A · is a space.")
    for variant, _ in shown.side_by_side():
        figure = figures.gaps_along_text(study, variant, document, position)
        reading = "A group may lose at some positions and still gain on average."
        chart(figure, reading, key=f"along-{variant}")
