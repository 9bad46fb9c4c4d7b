"""Evidence that a verdict did not wait for."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from pages.common.display import guard
from pages.common.jobs import claimed, job_panel, submit
from saved_engine.core_jobs import EvidenceJob
from saved_engine.feature import JobRequest
from saved_engine.runs.run import MissingPart


@contextmanager
def awaited() -> Iterator[None]:
    """The block draws as far as its evidence reaches. The job for the rest then stands there."""
    try:
        yield
    except MissingPart as pending:
        in_background(EvidenceJob(pending.run.id), "Gathering the rest of the evidence")


def in_background(request: JobRequest, label: str) -> None:
    """A job that nobody asked for. It holds nothing up, and the page is drawn again as it ends."""
    job = claimed(request.task)
    with guard():
        if not (job and job.id == request.id and job.state in ("queued", "running", "failed")):
            submit(request, label=label, slot=request.task)
        if job_panel(request.task, cancel=False):
            st.rerun()
