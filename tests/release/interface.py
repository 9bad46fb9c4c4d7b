"""Running a command, and following a link."""

import contextlib
import io
import json
import shlex

from streamlit.testing.v1 import AppTest

from saved_engine.cli import main
from saved_engine.paths import DASHBOARD

WIDGETS = ("slider", "select_slider", "selectbox", "multiselect", "radio", "toggle", "button_group")


def printed(command):
    """The JSON that `saved COMMAND --json` prints."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main([*shlex.split(command), "--json"])
    assert status in (0, 1), command
    return json.loads(out.getvalue())


def opened(url):
    """The dashboard after following a link such as "masks?layer=Pooler"."""
    page, _, query = url.partition("?")
    app = AppTest.from_file(str(DASHBOARD / "app.py"), default_timeout=120).run()
    app.switch_page(f"pages/{page or 'overview'}.py")
    app.query_params.clear()
    app.query_params.update(dict(pair.split("=") for pair in query.split("&") if pair))
    app.run()
    assert not app.exception, url
    assert not app.error, url
    return app


def shown(app):
    """The title, the headings and the value of every control."""
    kinds = ("title", "subheader", *WIDGETS)
    return {str(element.value) for kind in kinds for element in app.get(kind)}
