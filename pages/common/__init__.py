"""What the pages share."""

from pages.common.display import chart, guard, plain, setup
from pages.common.jobs import claimed, job_panel, submit
from pages.common.services import read_only, store

__all__ = [
    "chart",
    "claimed",
    "guard",
    "job_panel",
    "plain",
    "read_only",
    "setup",
    "store",
    "submit",
]
