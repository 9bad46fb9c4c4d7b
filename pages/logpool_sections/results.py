"""A stored study, with the scrambled control beside every result."""

import streamlit as st

from pages.common import chart
from pages.logpool_sections.choice import View
from saved_engine.labs.logpool import figures, report, summary
from saved_engine.labs.logpool.intervals import feasible
from saved_engine.labs.logpool.map_figures import atomic_map, partition_map

CONTEXT_TOKENS = 60


def headline(view: View) -> None:
    study, corpus = view.study, view.corpus
    with st.container(border=True):
        st.markdown(f"**{report.headline(study, corpus)}**")
        for subject, column in zip(view.subjects, st.columns(2, gap="large"), strict=True):
            found = summary.reference_estimate(study, subject, corpus)
            uniform = summary.nulls(study, subject, corpus)[0]
            left, right = column.columns(2)
            left.metric(
                f"{subject.capitalize()}: held-out score",
                f"{found.score:+.2f} nats",
                found.verdict
                + (
                    "; 95%: {:+.2f} to {:+.2f}".format(*found.interval)
                    if found.documents > 1
                    else ""
                ),
                delta_color="off",
                delta_arrow="off",
                help="The gap of the group that does worst. Zero or more is feasible.",
            )
            right.metric(
                f"{subject.capitalize()}: feasible at random",
                f"{uniform.feasible} of {len(uniform.scores)}",
                "95%: {:.0%} to {:.0%}".format(*uniform.interval),
                help="Uniformly random partitions that are feasible on the held-out texts.",
                delta_color="off",
                delta_arrow="off",
            )
    if found.warning:
        st.warning(found.warning, icon=":material/warning:")
    st.caption(
        f"{study.family}, {len(study.components)} components; {len(study.documents)} texts, "
        f"{study.sizes.sum():,} positions. The parts add up to the model's logits to within "
        f"{report.exactness(study)['logits']:.0e} of the largest. The mapping onto transformers is "
        "this project's convention, so these numbers do not replicate the paper's."
    )


def atomic(view: View) -> None:
    st.markdown(
        "Each component as a group of its own. Only its direct effect on the logits counts, and "
        "gaps do not add up: a group's gap cannot be read off its members'."
    )
    for subject in view.side_by_side():
        gains = feasible(summary.atomic_estimate(view.study, subject, view.corpus).gaps)
        chart(
            atomic_map(view.study, subject, view.corpus),
            f"{gains.sum()} of {len(gains)} components ({gains.mean():.0%}) have a gap of 0 or "
            "more. Blue gains and orange loses, in nats on a logarithmic scale.",
            key=f"atomic-{subject}",
        )


def random_partitions(view: View) -> None:
    st.markdown(
        "Does any grouping work, or only a chosen one? **Uniform** draws are wholly random. "
        "**Size-matched** ones keep the group sizes of the reference partition (the search's best, "
        "or yours). **Residual-matched** ones also roughly keep each group's mass: how much it "
        "writes to the residual stream."
    )
    for subject in view.side_by_side():
        chart(
            figures.null_histograms(view.study, subject, view.corpus),
            "Held-out scores. Bars right of zero are feasible; the dashed line is the reference.",
            key=f"nulls-{subject}",
        )
    table = report.null_table(view.study, view.corpus)
    st.dataframe(table, hide_index=True, height="content")
    st.caption(
        "p is the share of draws, counting the reference itself, that score at least as well as "
        "the reference. Mass mismatch runs from 0 (the same mass in each group) to 1."
    )


def reference(view: View) -> None:
    study, corpus = view.study, view.corpus
    st.markdown(
        "A genetic search saw half of the texts; its best partition was then frozen and scored on "
        "the rest. Trust that score: the search's own is biased upwards."
        if study.searched
        else "Your grouping, scored on two random halves of the texts."
    )
    st.dataframe(report.reference_table(study, corpus), hide_index=True)
    for subject in view.side_by_side():
        if study.searched:
            history = study.subjects[subject].history[corpus].tolist()
            chart(
                figures.search_curve(history, study.settings.generations),
                "The best score never falls. Ending below 0 means none found within this budget.",
                key=f"search-{subject}",
            )
        chart(
            figures.group_gaps(study, subject, corpus),
            "Gaps with 95% intervals. A group with almost no mass gets a gap near 0 for free.",
            key=f"gaps-{subject}",
        )
        chart(
            partition_map(study, subject, corpus),
            "Each component's group. The numbers are only names.",
            key=f"members-{subject}",
        )
    with st.expander("The trained model's partition as labels, to edit and run as your own"):
        labels = ",".join(map(str, study.trained.reference[corpus]))
        st.code(labels, language=None, wrap_lines=True)


def generalisation(view: View) -> None:
    st.markdown(
        "A row is where the result came from: the search half of that corpus. A column is where "
        "it was tried: the held-out half of that one. So the diagonal is the held-out check, and "
        "the rest is transfer between corpora."
    )
    for subject in view.side_by_side():
        for measure, table in report.transfer_tables(view.study, subject).items():
            st.caption(measure)
            st.dataframe(table)


def tokens(view: View) -> None:
    study = view.study
    texts = {i: each for i, each in enumerate(study.documents) if each.corpus == view.corpus}
    left, right = st.columns(2, gap="large")
    document = left.selectbox(
        "Text",
        sorted(texts, key=lambda i: not texts[i].held_out),
        format_func=lambda i: report.text_title(study, i),
    )
    words = texts[document].tokens
    position = 1
    if len(words) > 2:
        position = right.slider("Position", 1, len(words) - 1, len(words) // 2)
    st.code(
        "".join(words[: position + 1][-CONTEXT_TOKENS:]) + " ___", language=None, wrap_lines=True
    )
    chart(
        figures.top_tokens(summary.predictions(study, document, position)),
        "What the trained model, and each group alone, expects next. Each panel has its own "
        "scale, and · is a space.",
    )
    for subject in view.side_by_side():
        chart(
            figures.gaps_along_text(study, subject, document, position),
            "A group may lose at some positions and still gain on average.",
            key=f"along-{subject}",
        )
