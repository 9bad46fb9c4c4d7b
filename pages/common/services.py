"""What outlives one run of a page: the store, the queue, the worker and who is visiting."""

import json
import os
import re
import uuid
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import streamlit as st
from starlette.datastructures import Headers

from saved_engine.data import Dataset
from saved_engine.paths import ASSETS
from saved_engine.registry import SPARE_TIME_TASKS
from saved_engine.run import opened
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.jobs import Queue
from saved_engine.runs.run import StoredRun
from saved_engine.serving import access
from saved_engine.serving.classroom import QUEUE_JOBS, Room
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store
from saved_engine.worker import Worker

VISITOR_COOKIE, TAB_COOKIE = "saved_visitor", "saved_tab"
NAME = re.compile(r"[0-9a-f]{32}")
Function = TypeVar("Function", bound=Callable[..., Any])


def cached(entries: int, spinner: str | bool = False) -> Callable[[Function], Function]:
    """For a function of runs and inputs. The owner's runs are never taken for a visitor's."""
    keys: Any = {
        StoredRun: lambda run: (str(run.store.home), run.key),
        Dataset: lambda data: data.rows["key"].tolist(),
    }
    return cast(Any, st.cache_resource(max_entries=entries, show_spinner=spinner, hash_funcs=keys))


def is_visitor() -> bool:
    return not access.is_owner(Headers(dict(st.context.headers)))


def store() -> Store:
    """All that a page lists, opens or computes comes from here, so a visitor reaches no other."""
    return room().store if is_visitor() else Store()


def room() -> Room:
    return _room(Store())


def close_room() -> None:
    _worker(room().store).stop()
    room().close()


def load(name: str) -> StoredRun:
    """A run never changes, so every visitor shares one copy of its arrays."""
    return _verified(stored_run(name, store()))


def may_see(entry: Entry) -> bool:
    """In a classroom, a visitor's lists hold what was prepared and what is their own."""
    return not is_visitor() or room().shows(entry.path, visitor())


def note_as_own(entry_id: str) -> None:
    if is_visitor():
        room().give(entry_id, visitor())


def queue() -> Queue:
    return _queue(store(), QUEUE_JOBS if is_visitor() else None)


def worker() -> Worker:
    return _worker(store())


def visitor() -> str:
    """A random name for this browser."""
    return _name("visitor", VISITOR_COOKIE)


def tab() -> str:
    """A random name for this browser tab, which owns the jobs that it asks for."""
    return _name("tab", TAB_COOKIE)


def keep_names() -> None:
    """Have the browser keep both names, so that they survive a reload."""
    run_script(
        f"{(ASSETS / 'tab.js').read_text()} keepSavedTab('{visitor()}', '{tab()}');", "names"
    )


def run_script(script: str, key: str) -> None:
    """The browser runs it whenever it has changed. It must hold no text of a user's."""
    with st.container(key=f"hidden-{key}"):
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def _name(key: str, cookie: str) -> str:
    known = str(st.context.cookies.get(cookie))
    return st.session_state.setdefault(key, known if NAME.fullmatch(known) else uuid.uuid4().hex)


@cached(64)
def _verified(run: StoredRun) -> StoredRun:
    run.entry.verified()
    return run


@cache
def _queue(store: Store, capacity: int | None) -> Queue:
    return Queue(store, capacity=capacity, spare_time=SPARE_TIME_TASKS)


@cache
def _room(owners: Store) -> Room:
    shared = json.loads(os.environ.get("SAVED_SHARE", "[]"))
    return Room(owners, [opened(run, store=owners) for run in shared])


@cache
def _worker(store: Store) -> Worker:
    """The visitors' downloads nothing."""
    return Worker(store, offline=store != Store())
