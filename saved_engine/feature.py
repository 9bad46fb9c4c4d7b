"""How a feature declares its commands, jobs and shipped examples. `registry.py` lists them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar

import msgspec

from saved_engine.commands.parsing import Commands
from saved_engine.contract import Contract
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.jobs import job_id
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import to_json
from saved_engine.storage.store import Store

JOBS: dict[str, type["JobRequest"]] = {}  # by task, of all features that have been imported


class JobRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Work that a page hands to the worker. Its fields are its parameters.

    Pages import these classes, so `perform` imports what needs torch only when it is called.
    """

    task: ClassVar[str]  # its name in the queue
    # Whether a classroom's visitor may start it. Such a job works on what is stored already,
    # downloads nothing, and does not hold the room's one worker for minutes.
    for_visitors: ClassVar[bool] = False
    in_spare_time: ClassVar[bool] = False  # any other job pauses it

    def __init_subclass__(cls) -> None:
        if "task" in vars(cls):
            JOBS[cls.task] = cls

    @property
    def params(self) -> dict[str, Any]:
        """As the queue gives them back, so that 70 and 70.0 are one job."""
        return to_json(msgspec.convert(to_json(self), type(self)))

    @property
    def id(self) -> str:
        return job_id(self.task, self.params)

    def choices(self) -> dict[str, Any]:
        """Its fields by name. A group of options gives those that are not at their defaults."""
        found: dict[str, Any] = {}
        for name, value in msgspec.structs.asdict(self).items():
            if is_dataclass(value):
                each = ((one, getattr(value, one.name)) for one in fields(value))
                value = {one.name: to for one, to in each if to != one.default}
            found |= value if isinstance(value, dict) else {name: value}
        return {name: to for name, to in found.items() if to is not None and name != "content"}

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        """Do the work, and return as JSON what the page needs to find the result."""
        raise NotImplementedError


class RunJobRequest(JobRequest, frozen=True):
    """A job on a stored run, under the contract that the page showed."""

    run: str
    contract: Contract

    def judged_run(self, store: Store) -> StoredRun:
        return stored_run(self.run, store).under(self.contract)


@dataclass(frozen=True)
class Feature:
    add_commands: Sequence[Callable[[Commands], None]] = ()
    # Name → the module whose `build(store, progress)` makes that part of `assets/store`.
    examples: Mapping[str, str] = field(default_factory=dict)
