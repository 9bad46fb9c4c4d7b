"""Checking "class i is output i" against the model's own answers."""

import numpy as np
import scipy

from saved_engine.errors import InputError
from saved_engine.pipeline.sources import MatchedSources

ASKED_ROWS, ROWS_A_CLASS = 1_000, (8, 40)  # in all; and the least and the most of one class
LEAST_RECALL, RISK = 0.6, 1e-3


def require_class_order(prepared: MatchedSources, device: str | None) -> None:
    """Refuse where some classes clearly go with each other's outputs. Only fit rows are asked."""
    from saved_engine.devices import pick_device
    from saved_engine.models.inputs import Inputs

    data, matched, fit = prepared.data, prepared.matched, prepared.split.fit_shuffled
    if not (prepared.model and matched.by_position and len(fit)):
        return
    count = len(data.classes)
    each = int(np.clip(ASKED_ROWS // count, *ROWS_A_CLASS))
    sample = data.subset(data.rows.iloc[fit].groupby("label").head(each).index)
    inputs = Inputs(prepared.model.to(pick_device(device)), sample)
    answers, confusion = inputs.logits(np.arange(len(sample))).argmax(1), np.zeros((count, count))
    np.add.at(confusion, (sample.label_indices(data.classes), answers), 1)
    own, best = scipy.optimize.linear_sum_assignment(confusion + np.eye(count) / 2, maximize=True)
    moved = own[best != own]
    gained, lost = confusion[moved, best[moved]].sum(), confusion[moved, moved].sum()
    is_clear = scipy.stats.binom.sf(gained - 1, gained + lost, 0.5) < RISK
    if is_clear and (confusion[own, best] >= LEAST_RECALL * confusion.sum(1))[moved].all():
        outputs = list(matched.names)
        fitting = {output: outputs[at] for output, at in zip(outputs, best, strict=True)}
        pairs = (f"{label}={fitting.get(at, at)}" for label, at in matched.output_of.items())
        raise InputError(
            f"The model's outputs are not in the order of the classes of {data.name}: it gives "
            f"output {fitting[outputs[moved[0]]]} for {data.classes[moved[0]]!r}. These fit its "
            f"answers: --labels '{','.join(pairs)}'"
        )
