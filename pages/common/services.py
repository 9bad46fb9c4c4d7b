"""What outlives one run of a page: the store, the queue, the worker and who is visiting."""

import os
import re
import uuid

import streamlit as st

from saved_engine.classroom import QUEUE_JOBS, Room
from saved_engine.paths import ASSETS
from saved_engine.registry import SPARE_TIME_TASKS
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.jobs import Queue
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store
from saved_engine.worker import Worker

VISITOR_COOKIE, TAB_COOKIE = "saved_visitor", "saved_tab"
NAME = re.compile(r"[0-9a-f]{32}")


def read_only() -> bool:
    """Whether this server is serving a room (`saved app --read-only`)."""
    return os.environ.get("SAVED_READ_ONLY") == "1"


def store() -> Store:
    return Store()


def room() -> Room:
    return _room(str(store().home))


def load(name: str) -> StoredRun:
    """A run never changes, so every visitor shares one copy of its arrays."""
    found = stored_run(name, store())
    return _shared_run(found.key, str(store().home), found)


def may_see(entry: Entry) -> bool:
    """In a classroom, a visitor's lists hold what was prepared and what is their own."""
    return not read_only() or room().shows(entry.path, visitor())


def note_as_own(entry_id: str) -> None:
    if read_only():
        room().give(entry_id, visitor())


def queue() -> Queue:
    return _queue(str(store().home), QUEUE_JOBS if read_only() else None)


def worker() -> Worker:
    return _worker(str(store().home))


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


@st.cache_resource(max_entries=64, show_spinner=False)
def _shared_run(run_key: str, home: str, _run: StoredRun) -> StoredRun:
    _run.entry.verified()
    return _run


@st.cache_resource(show_spinner=False)
def _queue(home: str, capacity: int | None) -> Queue:
    return Queue(Store(home), capacity=capacity, spare_time=SPARE_TIME_TASKS)


@st.cache_resource(show_spinner=False)
def _room(home: str) -> Room:
    return Room(Store(home))


@st.cache_resource(show_spinner=False)
def _worker(home: str) -> Worker:
    return Worker(Store(home))
