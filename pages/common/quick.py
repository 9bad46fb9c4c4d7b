"""Engine calls that are quick enough to make in the page, and so never wait behind a job."""

from typing import TYPE_CHECKING

from pages.common.services import cached
from saved_engine.analysis.unit_survey import UnitSurvey
from saved_engine.data.dataset import Dataset
from saved_engine.runs.run import StoredRun

if TYPE_CHECKING:
    from saved_engine.explaining.specimen import Specimen
    from saved_engine.pipeline.loaded_run import LoadedRun

# An input, or a position in the run's data and whether the point generated from it is meant.
Given = Dataset | tuple[int, bool]


@cached(3, "Loading the model…")
def loaded_run(run: StoredRun) -> "LoadedRun":
    from saved_engine.pipeline.loaded_run import LoadedRun

    return LoadedRun.of(run)


@cached(16)
def specimen(run: StoredRun, given: Given) -> "Specimen":
    from saved_engine.explaining.specimen import Specimen

    loaded = loaded_run(run)
    return Specimen.at(loaded, *given) if isinstance(given, tuple) else Specimen.of(loaded, given)


@cached(8, "Watching every unit, once for this run…")
def unit_survey(run: StoredRun) -> UnitSurvey:
    return UnitSurvey.of(run)
