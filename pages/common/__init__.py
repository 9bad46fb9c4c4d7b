"""What the pages share."""

from pages.common.display import chart, guard, plain, setup
from pages.common.jobs import job_panel, submit
from pages.common.services import is_visitor, store

__all__ = ["chart", "guard", "is_visitor", "job_panel", "plain", "setup", "store", "submit"]
