import json

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

import saved_engine
from saved_engine.cli import main
from saved_engine.components.reuse import NONE, Combination, decide, on_chosen_classes


def test_the_highest_score_that_clears_its_own_threshold_wins():
    scores = np.array([[5.0, 1.0], [7.0, 8.0], [5.0, -1.0], [9.0, 1.0], [6.0, 0.0]])
    assert decide(scores, np.array([6.0, 0.0])).tolist() == [1, 1, 2, 0, 2]


def test_the_figures_match_a_plain_count(run_of, capsys):
    run, chosen = run_of("mlp"), [1, 3]
    assert main(["reuse", run.id, "--classes", "3,1", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    evidence, thresholds = run.evidence, run.thresholds
    own = whole = apart = 0
    for scores, logits, label in zip(
        evidence.scores, evidence.logits, evidence.labels, strict=True
    ):
        firing = [at for at in chosen if scores[at] > thresholds[at]]
        said = max(firing, key=scores.__getitem__, default=None)
        truth, reference = (at if at in chosen else None for at in (label, logits.argmax()))
        own, whole, apart = (
            own + (said == truth),
            whole + (reference == truth),
            apart + (said != reference),
        )
    assert result["answers"] == [run.classes[1], run.classes[3], NONE]
    assert result["accuracy"] == pytest.approx(own / len(evidence))
    assert result["reference_accuracy"] == pytest.approx(whole / len(evidence))
    assert result["disagreement"] == pytest.approx(apart / len(evidence))
    assert np.trace(result["confusion"]) == own
    assert result["accuracy"] > result["commonest_answer_accuracy"] + 0.2


def test_all_components_are_the_decomposed_model_and_cost_more(run_of, capsys):
    run = run_of("mlp")
    everything, one = Combination.of(run, None), Combination.of(run, ["0"])
    assert NONE not in everything.answers
    assert (everything.given == run.evidence.decomposed).all()
    assert everything.costs_more and not one.costs_more
    assert "the reference is cheaper" not in one.cost_in_words
    assert main(["reuse", run.id, "--classes", "0,1,2,3"]) == 0
    assert "the reference is cheaper" in capsys.readouterr().out


def test_few_classes_among_many_are_judged_where_one_of_them_is_named(store):
    run = saved_engine.open_run("example:fashion-resnet").stored
    never = np.full(len(run.evidence), 1)  # always "none of these"
    measured, labels, answers = (
        on_chosen_classes(run, [3], never),
        run.evidence.labels,
        run.evidence.reference,
    )
    assert (measured["chosen_disagreement"], measured["chosen_samples"]) == (
        1,
        (answers == 3).sum(),
    )
    assert measured["by_class"][run.classes[3]] == {
        "precision": None,
        "recall": 0,
        "reference_precision": precision_score(labels == 3, answers == 3),
        "reference_recall": recall_score(labels == 3, answers == 3),
    }
