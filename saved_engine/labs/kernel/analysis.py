"""What can be learned of the user's own task, in words and as a table."""

import numpy as np
import pandas as pd

from saved_engine.errors import InputError
from saved_engine.labs.kernel import conjunctions
from saved_engine.labs.kernel.conjunctions import Determination, Subset
from saved_engine.labs.kernel.readouts import Fit
from saved_engine.labs.kernel.tasks import Task

SOLVABLE = {
    True: ("Yes", "Some sum of seen conjunctions gets every test item right."),
    False: ("No", "No sum of seen conjunctions gets every test item right."),
    None: ("Unknown", "No test item has a target."),
}


def subset_names(task: Task) -> dict[Subset, str]:
    """A name such as `context+a` for each subset of the components."""
    subsets = conjunctions.subsets(len(task.components))
    return {subset: "+".join(task.components[c] for c in subset) for subset in subsets}


def answers(task: Task, found: Determination) -> list[tuple[str, str, str]]:
    """A question, its answer and the reason. These hold whatever the saliences are."""
    if not task.train.any():
        raise InputError("There are no training items. Mark at least one item as train.")
    if not task.test.any():
        raise InputError(
            "There are no test items. Take an item out of training: in a table, write test in "
            "a column named split, or leave its target empty."
        )
    terms = ", ".join(subset_names(task)[subset] for subset in found.family) or "the intercept"
    reason = f"These get one value from all sums of terms for {terms} that fit the training items."
    if not found.exact_fit:
        reason = f"No sum of terms for {terms} fits the training items exactly."
    count = f"{found.determined[task.test].sum()} of {task.test.sum()}"
    solvable = SOLVABLE[conjunctions.solvable(task)]
    return [("Test items determined", count, reason), ("Solvable by a kernel", *solvable)]


def describe_predictions(fitted: Fit) -> str:
    task = fitted.task
    if not task.scored.any():
        return "No test item has a target to compare its prediction with."
    if task.binary:
        return (
            f"Test accuracy is {fitted.accuracy:.0%}, with {fitted.ties} ties. A positive "
            f"prediction means {task.labels[1]!r}, a negative one {task.labels[0]!r}."
        )
    error = np.abs(fitted.predictions - task.targets)[task.scored].mean().round(9)
    line = fitted.line
    slope = f", and rise with the targets at slope {line.slope:.3f}" if line else ""
    return f"Test predictions are off by {error:.3g} on average{slope}."


def prediction_table(fitted: Fit, found: Determination) -> pd.DataFrame:
    """A row per test item: whether it is determined, and what the readout predicts."""
    task = fitted.task
    table = {
        "item": [task.describe(item) for item in range(len(task.items))],
        "target": [task.answer(target) for target in task.targets],
        "determined": found.determined,
        "prediction": fitted.predictions.round(9) + 0.0,
    }
    if task.binary:
        table["predicted label"] = [task.answer(value) for value in fitted.predictions]
    return pd.DataFrame(table)[task.test]
