"""Evidence that a verdict did not wait for."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from pages.common.jobs import claimed, job_panel, submit
from saved_engine.core_jobs import EvidenceJob
from saved_engine.runs.run import MissingPart

SLOT = "evidence"


@contextmanager
def awaited() -> Iterator[None]:
    """The block draws as far as its evidence reaches. The job for the rest then stands there."""
    try:
        yield
    except MissingPart as pending:
        request, job = EvidenceJob(pending.run.id), claimed(SLOT)
        if not (job and job.id == request.id and job.state in ("queued", "running", "failed")):
            submit(request, label="Gathering the rest of the evidence", slot=SLOT)
        if job_panel(SLOT, cancel=False):  # it holds nothing up
            st.rerun()
