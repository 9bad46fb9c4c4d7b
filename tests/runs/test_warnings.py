import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch import nn

import saved_engine as saved
from saved_engine.cli import main
from saved_engine.data import Dataset
from saved_engine.errors import InputError
from saved_engine.report.document import render
from saved_engine.runs.evidence import Evidence
from saved_engine.training.architectures import mlp
from tests import tiny


def made(model, data, contract=None, **options):
    return saved.decompose(model, data, contract, device="cpu", **tiny.QUICK | options)


def says(run, words):
    return any(words in warning for warning in run.verdict().warnings)


def table(data):
    return pd.DataFrame(data.items).add_prefix("x").assign(label=data.rows["label"])


def test_the_shipped_verdicts_stand(store):
    expected = {
        "wordnet-bert": "pass",
        "fashion-resnet-aware": "pass",
        "fashion-resnet-narrow": "fail",
    }
    expected |= dict.fromkeys(["fashion-resnet", "fashion-deit"], "inconclusive")
    for name, status in expected.items():
        summary = saved.check(f"example:{name}")
        assert (summary["status"], summary["exploratory"]) == (status, False)
        assert status != "pass" or summary["warnings"] == []


def test_jittered_copies_count_once_and_the_bound_holds_on_fresh_rows(store):
    source, rng = tiny.blobs(600), np.random.default_rng(0)
    points = source.items.repeat(20, 0) + 0.001 * rng.normal(size=(12_000, 6))
    data = Dataset.from_arrays(points, source.rows["label"].repeat(20))
    run = made(saved.train("mlp", data, epochs=3, device="cpu"), data)
    assert 200 < run.record.split["held_out"] < 280 and says(run, "95% of the rows are copies")
    assert "11,400 of 12,000" in run.notes[-1]
    fresh = saved.check(run, data=tiny.blobs(5000, seed=9))
    assert fresh["disagreement"] <= run.verdict().bound


def test_rows_that_are_all_alike_give_no_bound(store):
    texts = [
        f"{' '.join(tiny.TOPICS[topic] * 2 + tiny.FILLER)} {n}"
        for n, topic in enumerate([*tiny.TOPICS] * 100)
    ]
    data = Dataset.from_texts(texts, [*tiny.TOPICS] * 100)
    run = made(tiny.encoder(), data, saved.Contract(kappa=1), tokenizer=tiny.tokenizer(), steps=2)
    assert says(run, "No bound follows") and run.verdict().bound == 1


def test_the_runs_own_rows_are_not_new_in_another_form(store):
    frame = table(tiny.blobs())
    run = made(saved.train("mlp", frame, epochs=2, device="cpu"), frame)
    for disguised in (frame[frame.columns[::-1]], frame.round(3)):
        with pytest.raises(InputError, match="Every row"):
            saved.check(run, data=disguised)
    mixed = saved.check(run, data=pd.concat([frame.round(3), table(tiny.blobs(200, seed=1))]))
    assert (mixed["fresh_rows"], mixed["seen_rows"]) == (200, 900)
    reordered = made(saved.train("mlp", frame, epochs=2, device="cpu"), frame[frame.columns[::-1]])
    assert reordered.id == run.id
    text = made(tiny.encoder(), tiny.sentences(), tokenizer=tiny.tokenizer(), steps=2)
    with pytest.raises(InputError, match="Every row"):
        saved.check(text, data=tiny.sentences().map(str.upper)[["text"]])


def test_groups_widen_the_bound_and_follow_the_run(store, tmp_path):
    frame = table(tiny.blobs(1500)).assign(patient=np.arange(1500) // 10)
    model = saved.train("mlp", frame, epochs=2, group_column="patient", device="cpu")
    run = made(model, frame, saved.Contract(kappa=0.5), group_column="patient")
    verdict, sizes = run.verdict(), frame["patient"][run.judged.rows].value_counts()
    slack = np.sqrt(np.log(20) * ((sizes / sizes.sum()) ** 2).sum() / 2)
    assert verdict.bound == pytest.approx(verdict.disagreement + slack)
    assert "come in groups" in verdict.explanation
    opened = saved.open_run(run.save(tmp_path / "a.zip"), saved.Store(tmp_path / "other"))
    assert opened.verdict() == verdict
    assert saved.refine(opened, eta=0.6).verdict().independent == verdict.independent
    later = table(tiny.blobs(400, seed=1)).assign(patient=np.arange(400) // 10 + 140)
    checked = saved.check(run, data=later)
    assert checked["fresh_rows"] == 300 and checked["effective_samples"] <= 30
    assert len(saved.predict(run, later)) == 400


def test_a_model_that_knows_its_held_out_rows_is_warned_of(store):
    torch.manual_seed(0)
    module, points = mlp(6, 3).eval(), tiny.blobs(1200).items
    logits = module(torch.tensor(points)).detach()
    next(reversed(list(module.parameters()))).data -= logits.mean(0)
    data = Dataset.from_arrays(points, (logits - logits.mean(0)).argmax(1).numpy())
    assert says(made(module, data), "right on 100.0% of the held-out rows")
    told = made(module, data, exclude=data.subset(np.arange(600)))
    assert not says(told, "right on") and told.evidence.rows.min() >= 600


def test_a_model_of_one_answer_passes_hollowly_and_says_so_everywhere(store, tmp_path, capsys):
    module = tiny.shaken(lambda: mlp(6, 4))
    next(reversed(list(module.parameters()))).data[0] += 50
    run = made(module, tiny.blobs(6000), labels="in-order")
    warnings = run.verdict().warnings
    assert (run.verdict().status, run.verdict().disagreement) == ("pass", 0)
    assert says(run, "no evidence about 'c1', 'c2', 'c3'") and says(run, "Random masks")
    assert [main(["check", run.id, *flag]) for flag in ([], ["--strict"])] == [0, 1]
    out = str(tmp_path / "files")
    for command in (
        ["check"],
        ["reuse", "--classes", "c0"],
        ["export", "--classes", "c0", "--out", out],
    ):
        capsys.readouterr()
        main([*command, run.id])
        text = capsys.readouterr().out
        main([*command, run.id, "--json"])
        assert json.loads(capsys.readouterr().out)["warnings"] == warnings
        assert all(f"Warning: {warning}" in text for warning in warnings)
    (card,) = set((tmp_path / "files").glob("*.json")) - {tmp_path / "files" / "manifest.json"}
    assert json.loads(card.read_text())["verdict"]["warnings"] == warnings
    assert render(run).count("<b>Warning.</b>") == len(warnings)


def test_a_lost_rare_class_is_named_with_its_interval(store):
    run = saved.open_run("example:wordnet-bert")
    answers = np.repeat(np.arange(8), [58, *[300] * 7])
    logits, scores = (
        np.eye(8)[answers],
        np.eye(8)[np.where(np.arange(len(answers)) < 35, 1, answers)],
    )
    judged = Evidence(answers, answers, logits, scores)
    verdict = run.verdict_on(judged, 2.0, run.contract)
    assert verdict.status == "pass"
    (warning,) = verdict.warnings
    assert f"'{run.classes[0]}': 35 of its 58 boundary inputs" in warning
    own, exact = (
        judged.by_class(run.classes, 0.05)[run.classes[0]],
        stats.binomtest(35, 58).proportion_ci(),
    )
    assert (own["low"], own["high"]) == pytest.approx((exact.low, exact.high))


class Repeating(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(6, 8), nn.Linear(8, 64)
        self.shared, self.head = nn.Linear(64, 64), nn.Linear(64, 4)

    def forward(self, values):
        values = self.second(self.first(values).relu())
        for _ in range(4):
            values = self.shared(values.relu())
        return self.head(values)


def test_a_layer_applied_four_times_counts_once(store):
    module = tiny.shaken(Repeating)
    run = made(module, tiny.blobs(), labels="in-order")
    counts, weights = run.record.counts, sum(one.numel() for one in module.parameters())
    assert counts.reference.parameters == weights
    largest = max(one.parameters for one in counts.components)
    assert run.summary()["weights_kept"] == largest / weights < 1
    assert says(run, "Units hold only") == (run.summary()["weights_in_units"] < 0.5)


def test_the_share_of_weights_leaves_out_embedding_tables(store):
    module = tiny.encoder()
    run = made(module, tiny.sentences(), tokenizer=tiny.tokenizer(), steps=2)
    outside = sum(
        one.numel() for name, one in module.named_parameters() if "_embeddings" not in name
    )
    assert run.summary()["weights_in_units"] == pytest.approx(run.layout.total / outside)
    assert 0.99 < saved.open_run("example:wordnet-bert").weight_shares[0] < 1


def test_a_head_of_many_classes_is_no_reason_to_doubt_the_size(store):
    module = tiny.shaken(lambda: nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 30)))
    run = made(module, tiny.blobs(classes=30), labels="in-order")
    assert run.summary()["weights_in_units"] < 0.5
    assert not says(run, "Units hold only")
