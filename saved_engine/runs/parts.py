"""Parts: all that is stored about a run beyond its plan, its components and its boundary set.

A part is declared once, as below or in a feature. `StoredRun.find` reads it, `StoredRun.ensure`
builds it, and it is deleted with its run.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from saved_engine.boundary.ball import Ball
from saved_engine.storage.records import Record

PARTS: dict[str, "Part"] = {}


@dataclass(frozen=True)
class Part:
    name: str
    record: type[Record]  # what its manifest says
    # A function of a `Workspace` and the part's key, which writes files and returns the record.
    # One that needs torch is named as "module:function", and imported only to be called.
    build: Callable[..., Record] | str | None = None
    travels: bool = False  # with the run, into a folder or a zip; such a part has no key
    is_cache: bool = False  # large, so `storage --clean` frees it while its run stays

    def __post_init__(self) -> None:
        PARTS[self.name] = self

    @property
    def builder(self) -> Callable[..., Record]:
        assert self.build, f"Whoever asks for '{self.name}' has to say how to build it."
        return resolve_name(self.build) if isinstance(self.build, str) else self.build


class EvidenceRecord(Record, frozen=True):
    thresholds: list[float]  # above which each component alone says "my class"
    seconds: float = 0


class SearchTally(Record, frozen=True):
    found: int
    failed: int


class StressRecord(Record, frozen=True):
    training: SearchTally
    stress: SearchTally
    ball: Ball
    seconds: float = 0


class Control(Record, frozen=True):
    disagreement: float
    samples: int


class ControlsRecord(Record, frozen=True):
    random: Control  # random masks of the run's size
    no_units: Control
    kappa: float  # of the boundary set that both were measured on
    seconds: float = 0


class NotesRecord(Record, frozen=True):
    notes: list[str]


class RepeatsRecord(Record, frozen=True):
    """Its files are a random sample of the rows as they come, copies included."""

    seconds: float = 0


EVIDENCE_FILE, STRESS_FILE = "evidence.parquet", "stress.parquet"
CONTROLS_FILE = "controls.parquet"  # whether each control flips, on inputs of every margin
REPEATS_FILE, SINGLES_FILE = "repeats.parquet", "singles.parquet"  # rows with copies, and without

_BUILDERS = "saved_engine.pipeline.completion"
EVIDENCE = Part("evidence", EvidenceRecord, f"{_BUILDERS}:score_held_out", travels=True)
STRESS = Part("stress", StressRecord, f"{_BUILDERS}:score_stress_set", travels=True)
CONTROLS = Part("controls", ControlsRecord, f"{_BUILDERS}:score_controls", travels=True)
REPEATS = Part("repeats", RepeatsRecord, f"{_BUILDERS}:score_repeats", travels=True)
BUDGET = Part("budget", NotesRecord, travels=True)  # what was cut to make the run in time
