"""Opening a lab's page, and coming back to it."""

from streamlit.testing.v1 import AppTest

from saved_engine.paths import DASHBOARD


def visit(page, **url):
    app = AppTest.from_file(str(DASHBOARD / "app.py"), default_timeout=120)
    app.switch_page(f"pages/{page}.py").query_params.update(url)
    assert not app.run().exception
    return app


def after_a_reload_on_another_tab(app, page, key, other):
    here = app.session_state[key]
    app.query_params[key] = other
    app = visit(page, **app.run().query_params)
    app.query_params[key] = here
    assert not app.run().exception
    return app


def widget(app, kind, label):
    return next(each for each in getattr(app, kind) if each.label.startswith(label))


def upload(app, key, name, text):
    app.file_uploader(f"{key}-upload").set_value((name, text.encode(), "text/plain")).run()
