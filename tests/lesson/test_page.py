import re
import subprocess
import sys

import pytest
from streamlit.testing.v1 import AppTest

from pages.common.glossary import explain
from saved_engine.glossary import TERMS
from saved_engine.paths import DASHBOARD
from tests.pages.driving import control, press

SCRIPT = (DASHBOARD / "pages" / "learn.py").read_text("utf-8")
NUMBERS = "twin share x y radius move moment off cheat draws samples risk overlap cut allowed"


def opened(**query):
    app = AppTest.from_string(SCRIPT, default_timeout=120)
    app.query_params.update(query)
    assert not app.run().exception
    return app


def figures(app):
    return [(metric.label, metric.value) for metric in app.metric]


@pytest.mark.parametrize("step", "1234567")
def test_a_mistyped_link_opens_the_step_at_its_defaults(store, step):
    mistyped = dict.fromkeys([*NUMBERS.split(), "shape", "classes"], "-7e9")
    mistyped["off"] = "first"
    clean, other = opened(step=step), opened(step=step, **mistyped)
    specs = [[chart.proto.spec for chart in app.get("plotly_chart")] for app in (clean, other)]
    assert specs[0]
    assert specs[0] == specs[1]


def test_a_change_goes_to_the_url_and_reset_undoes_it(store):
    app = opened(step="6", shape="moons", classes="5")
    before = figures(app)
    control(app, "lesson-samples").set_value(25).run()
    assert figures(app) != before
    assert figures(opened(**app.query_params)) == figures(app)
    next(button for button in app.button if button.label == "Reset").click().run()
    assert figures(app) == figures(opened(step="6"))


def test_draws_add_up_and_next_keeps_only_the_toy(store):
    app = opened(step="6", shape="moons")
    press(press(app, "Draw 100 more"), "Draw again")
    assert dict(figures(app))["Bound was wrong"].endswith(" of 111")
    control(app, "lesson-classes").set_value(4).run()
    assert press(app, "Next").title[0].value == "7. Make the contract pass"
    assert set(app.query_params) == {"step", "shape", "classes"}


def test_every_neuron_can_be_off(store):
    app = opened(step="4", off="-".join(map(str, range(1, 49))))
    assert dict(figures(app))["Overlap"] == "0%"


def test_help_links_lead_to_their_term(store):
    assert explain("kappa").endswith("(/learn?step=glossary&term=kappa)")
    assert TERMS["kappa"].text in opened(step="glossary", term="kappa").info[0].value
    sources = "".join(path.read_text() for path in (DASHBOARD / "pages").rglob("*.py"))
    assert set(re.findall(r'explain\("([^"]+)"\)', sources)) <= set(TERMS)


def test_steps_on_stored_results_need_no_torch(store):
    check = f"""
import sys
from streamlit.testing.v1 import AppTest
for step in "124567":
    app = AppTest.from_string({SCRIPT!r}, default_timeout=120)
    app.query_params["step"] = step
    assert not app.run().exception
assert not {{"torch", "sklearn", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", check], cwd=DASHBOARD, check=True)
