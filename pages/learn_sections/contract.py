"""Steps 6 and 7: the bound, and the contract that rests on it."""

from functools import partial

import streamlit as st

from pages.common import chart, store
from pages.common.url_controls import read
from pages.learn_sections import controls, parts
from saved_engine.bounds import HOEFFDING
from saved_engine.contract import Contract
from saved_engine.lesson.catalogue import refinements_of
from saved_engine.lesson.coverage import METHODS, redraw
from saved_engine.lesson.figures import attempts, repeated_bounds
from saved_engine.lesson.plane_figures import overlaid
from saved_engine.lesson.prepared import CUTS, DEEP_CUT, OVERLAPS, POPULATION

SAMPLES = (25, 50, 100, 200, 400, 800, 1600)
RISKS = (0.01, 0.05, 0.1, 0.2, 0.4)
MOST_DRAWS = 500
ALLOWED = (0.02, 0.05, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5)

TRIED = "lesson-tried"


def bound() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    count = read("draws", range(1, MOST_DRAWS + 1), 10)
    with words:
        parts.say(
            "A sample can be lucky, so we add an allowance to what it shows. The sum is the "
            f"**bound**. Here we know the truth too, from a population of {POPULATION:,} points."
        )
        with parts.row():
            samples = controls.slider("Close calls in a sample", "samples", SAMPLES, 200)
            delta = parts.threshold("delta", RISKS, Contract.delta, "risk")
        method = controls.choice(
            "Allowance", "allowance", list(METHODS), HOEFFDING, format_func=METHODS.get
        )
        with st.container(horizontal=True):
            for label, more in (("Draw again", 1), ("Draw 100 more", 100)):
                extend = partial(controls.write, draws=min(MOST_DRAWS, count + more))
                st.button(label, on_click=extend, disabled=count == MOST_DRAWS)
        draws = redraw(lesson.population, samples=samples, draws=count, delta=delta, method=method)
        with parts.row():
            parts.rate("True rate of the deep cut", draws.truth)
            parts.rate("Average bound", draws.bounds.mean(), "bound")
            st.metric("Bound was wrong", f"{draws.wrong.sum()} of {count}")
        parts.ask(
            "with no allowance, how often are we wrong?",
            "About half the time. An allowance brings that down to δ or less. Hoeffding's is "
            "simple and cautious; Clopper and Pearson's is smaller, and uses more of the risk.",
        )
    with picture:
        reading = "A dot is one sample. Its stick ends at the bound, which should clear the line."
        parts.plot("draws", lambda: repeated_bounds(draws), reading, samples, count, delta, method)


def sliders() -> None:
    lesson, (picture, words) = parts.lesson(), parts.columns()
    with words:
        with parts.row():
            gamma = parts.threshold("gamma", OVERLAPS, DEEP_CUT.gamma, "overlap")
            eta = parts.threshold("eta", CUTS, DEEP_CUT.eta, "cut")
        with parts.row():
            epsilon = parts.threshold("epsilon", ALLOWED, Contract.epsilon, "allowed")
            kappa = parts.threshold("kappa", parts.SHARES, Contract.kappa, "share")
        contract = Contract(epsilon, kappa, gamma, eta)
        split = refinements_of(store(), lesson.toy)[gamma, eta]
        verdict = lesson.verdict(split, contract)
        st.markdown(f"{parts.badge(verdict.status)} {parts.reasons(verdict)}")
        tried = st.session_state.setdefault(TRIED, {}).setdefault(lesson.toy, {})
        tried[gamma, eta] = split
        chart(
            attempts([lesson.verdict(each, contract) for each in tried.values()], verdict),
            "Your tries, this one largest. A pass lies in the green corner and overlaps little.",
            key="lesson-attempts",
        )
        parts.ask(
            "is a pass that we found by sliding as good as any?",
            "No. Loose limits promise little, and every try looked at the same points, so one "
            "may pass by luck. Set the limits first, or confirm the pass on fresh points.",
        )
    with picture:
        reading = "The top two sliders choose other masks. **How deep a cut can pass?**"
        parts.plot("refined", lambda: overlaid(lesson, split), reading, gamma, eta)
