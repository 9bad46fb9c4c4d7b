"""What a program or a link can rely on, read from whichever version of SAVED is imported."""

import argparse
import contextlib
import dataclasses
import inspect
import io
import json
import pkgutil
import re
import shlex
from unittest import mock

from streamlit.testing.v1 import AppTest

from saved_engine.cli import main
from saved_engine.paths import DASHBOARD

WIDGETS = ("slider", "select_slider", "selectbox", "multiselect", "radio", "toggle", "button_group")


def public_names():
    """What the two packages export, and what the manual's examples import."""
    names = [
        f"{module}:{name}"
        for module in ("saved_engine", "saved_engine.data")
        for name in pkgutil.resolve_name(module).__all__
    ]
    manual = "".join(page.read_text("utf-8") for page in (DASHBOARD / "docs").glob("*.md"))
    for module, imported in re.findall(r"^from (saved_engine\S*) import (.+)$", manual, re.M):
        names += [f"{module}:{name}" for name in imported.split(", ")]
    return sorted(set(names))


def signatures(name):
    """The parameters of a function, or of a class and each of its members. None for attributes."""
    found = pkgutil.resolve_name(name)
    if not inspect.isclass(found):
        return {"": parameters(found)}
    if issubclass(found, Exception):
        return {}
    fields = dataclasses.fields(found) if dataclasses.is_dataclass(found) else ()
    members = {field.name: None for field in fields}
    for member in (member for member in dir(found) if not member.startswith("_")):
        value = getattr(found, member)
        members[member] = parameters(value) if callable(value) else None
    return {"": parameters(found)} | members


def parameters(function):
    def default(value):
        return "required" if value is inspect.Parameter.empty else getattr(value, "__name__", value)

    return [
        {"name": each.name, "kind": each.kind.name, "default": str(default(each.default))}
        for each in inspect.signature(function).parameters.values()
    ]


def command_line():
    """Command → its flags, and its positional arguments by number."""
    with mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True) as parse:
        parse.side_effect = SystemExit
        with contextlib.suppress(SystemExit):
            main([])
    return dict(_commands(parse.call_args.args[0]))


def _commands(parser):
    flags, positions = {}, iter(range(100))
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _commands(command)
            continue
        choices = action.choices and [str(choice) for choice in action.choices]
        for flag in action.option_strings or [str(next(positions))]:
            flags[flag] = {"values": action.nargs, "required": action.required, "choices": choices}
    yield parser.prog, flags


def printed(command):
    """The JSON that `saved COMMAND --json` prints."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main([*shlex.split(command), "--json"])
    assert status in (0, 1), command
    return json.loads(out.getvalue())


def key_paths(value, prefix=""):
    """Such as "controls.random.samples". Keys that are ids, names or sentences are left out."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, prefix)}
    keys = [key for key in value if re.fullmatch("[a-z_]+", key)] if isinstance(value, dict) else []
    return {
        path for key in keys for path in {prefix + key} | key_paths(value[key], f"{prefix}{key}.")
    }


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
