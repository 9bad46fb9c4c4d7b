"""Driving the dashboard without a browser. Jobs stay in the queue until a test runs them."""

import base64
import json
from urllib.parse import parse_qsl

import numpy as np
from streamlit.testing.v1 import AppTest

from saved_engine.paths import DASHBOARD
from saved_engine.registry import SPARE_TIME_TASKS
from saved_engine.runs.jobs import Queue
from saved_engine.worker import run_job


def opened(page="overview", *, names=None, **url):
    """`names` are those of the visitor and the tab, which a reload keeps."""
    app = AppTest.from_file(str(DASHBOARD / "app.py"), default_timeout=120)
    app.query_params.update({key: str(value) for key, value in url.items()})
    for key, name in (names or {}).items():
        app.session_state[key] = name
    app.run()
    if page != "overview":
        app.switch_page(f"pages/{page}.py").query_params.update({k: str(v) for k, v in url.items()})
        app.run()
    assert not app.exception
    return app


def reloaded(app, page="overview"):
    names = {key: app.session_state[key] for key in ("visitor", "tab")}
    return opened(page, names=names, **app.query_params)


def verdict_of(app):
    return next(html.proto.body for html in app.get("html") if 'class="verdict"' in html.proto.body)


def text_of(app):
    kinds = ("markdown", "caption", "info", "success", "warning", "error")
    return " ".join(part.value for kind in kinds for part in app.get(kind)).replace("\\", "")


def charts_of(app):
    """By title, for those that have one. Arrays are decoded."""

    def decoded(found):
        if "bdata" not in found:
            return found
        values = np.frombuffer(base64.b64decode(found["bdata"]), found["dtype"])
        return values.reshape(json.loads(f"[{found.get('shape', -1)}]"))

    specs = [json.loads(one.proto.spec, object_hook=decoded) for one in app.get("plotly_chart")]
    return {one["layout"].get("meta", {}).get("title", at): one for at, one in enumerate(specs)}


def button(app, label):
    return next(one for one in app.button if label in one.label)


def press(app, label):
    assert not button(app, label).click().run().exception
    return app


def link(app, label):
    """The query that a link leads to."""
    found = next(one for one in app.get("page_link") if label in one.proto.label)
    return dict(parse_qsl(found.proto.query_string))


def work(store):
    queue = Queue(store, spare_time=SPARE_TIME_TASKS)
    while job := queue.take():
        run_job(queue, job)


def control(app, name):
    """A widget that was made with `showing`."""
    kinds = (app.slider, app.select_slider, app.radio, app.selectbox)
    return next(one for kind in kinds for one in kind if str(one.key).startswith(f"{name}--"))
