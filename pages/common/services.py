"""What outlives one run of a page: the store, the queue, the worker and who is visiting."""

import os
import uuid

import streamlit as st

from saved_engine.classroom import QUEUE_JOBS, Room
from saved_engine.registry import SPARE_TIME_TASKS
from saved_engine.runs.jobs import Queue
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.store import Store
from saved_engine.worker import Worker

VISITOR_COOKIE = "saved_visitor"


def read_only() -> bool:
    """Whether this server is serving a room (`saved app --read-only`)."""
    return os.environ.get("SAVED_READ_ONLY") == "1"


def store() -> Store:
    return Store()


def room() -> Room:
    return _room(str(store().home))


def is_prepared(run: StoredRun) -> bool:
    """Whether every visitor may see a run: it is shipped, or was stored before any visitor came."""
    return room().is_prepared(run.entry.path)


def queue() -> Queue:
    return _queue(str(store().home), QUEUE_JOBS if read_only() else None)


def worker() -> Worker:
    return _worker(str(store().home))


def visitor(*, remember: bool = False) -> str:
    """A random name for this browser. A cookie keeps it, so its jobs stay its own on reload."""
    known = st.context.cookies.get(VISITOR_COOKIE)
    name = st.session_state.setdefault("visitor", str(known or uuid.uuid4().hex))
    if remember and not known:
        cookie = f"{VISITOR_COOKIE}={name}; path=/; max-age=2592000; samesite=strict"
        with st.container(key="hidden"):
            st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)
    return name


@st.cache_resource(show_spinner=False)
def _queue(home: str, capacity: int | None) -> Queue:
    return Queue(Store(home), capacity=capacity, spare_time=SPARE_TIME_TASKS)


@st.cache_resource(show_spinner=False)
def _room(home: str) -> Room:
    return Room(Store(home))


@st.cache_resource(show_spinner=False)
def _worker(home: str) -> Worker:
    return Worker(Store(home))
