"""What one class's component relies on. `explaining.class_probes` measures it."""

from saved_engine.runs.parts import Part
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import Record


class Example(Record, frozen=True):
    """An input on which a unit does much for the class, and what in it drives the unit."""

    row: int  # its position in the data
    picture: str | None  # as an address; None if the input has named parts
    parts: list[str]  # its words or columns
    strengths: list[float]  # [part] the strongest is 1


class TopUnit(Record, frozen=True):
    unit: int
    relevance: float  # what it adds to the score on the class's inputs, less that on others
    examples: list[Example]


class Removal(Record, frozen=True):
    """The component's mean score on its class less that on others. No unit was ranked on these."""

    inputs: int
    units: int  # how many were removed
    intact: float
    without_top: float
    without_random: float


class ClassSurvey(Record, frozen=True):
    top: list[TopUnit]
    removal: Removal
    errors: list[float]  # [group] Cov(what its cut units would add, the error) / Var(the error)
    is_repaired: bool  # then all this is of the component before its repair

    @classmethod
    def find(cls, run: StoredRun, index: int) -> "ClassSurvey | None":
        entry = run.find(CLASS_SURVEY, index)
        return entry.record(cls) if entry else None


CLASS_SURVEY = Part("class", ClassSurvey, "saved_engine.explaining.class_probes:survey_class")
