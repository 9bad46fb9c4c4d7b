import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch import nn

import saved_engine as saved
from saved_engine.cli import main
from saved_engine.data import Dataset
from saved_engine.errors import InputError, InputWarning
from saved_engine.pipeline.loaded_subject import LoadedSubject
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
    for name, status in expected.items():
        summary = saved.check(f"example:{name}")
        assert (summary["status"], summary["try"]) == (status, 1)
        assert status != "pass" or summary["warnings"] == []


def test_jittered_copies_count_once_and_the_bound_holds_on_fresh_rows(store):
    source, rng = tiny.blobs(600), np.random.default_rng(0)
    points = source.items.repeat(20, 0) + 0.001 * rng.normal(size=(12_000, 6))
    data = Dataset.from_arrays(points, source.rows["label"].repeat(20))
    run = made(saved.train("mlp", data, epochs=3, device="cpu"), data)
    assert 200 < run.record.split["held_out"] < 280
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
    assert "too few are left" in run.verdict(epsilon=1).explanation
    assert run.verdict(epsilon=1).status == "inconclusive"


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
    shares = (
        pd.Series(run.judged.differs).groupby(frame["patient"].to_numpy()[run.judged.rows]).mean()
    )
    slack = np.sqrt(np.log(40) * (sizes**3).sum() / (sizes**2).sum() / sizes.sum() / 2)
    bounds = (verdict.disagreement + slack, shares.mean() + np.sqrt(np.log(40) / (2 * len(shares))))
    assert run.verdict(bound="hoeffding").bound == pytest.approx(max(bounds))
    assert f"come in {len(shares)} groups" in verdict.explanation
    opened = saved.open_run(run.save(tmp_path / "a.zip"), saved.Store(tmp_path / "other"))
    assert opened.verdict() == verdict
    assert saved.refine(opened, eta=0.6).verdict().independent == verdict.independent
    later = table(tiny.blobs(400, seed=1)).assign(patient=np.arange(400) // 10 + 140)
    checked = saved.check(run, data=later)
    assert checked["fresh_rows"] == 300 and checked["effective_samples"] <= 30
    assert len(saved.predict(run, later)) == 400


@pytest.fixture(scope="module")
def memoriser():
    """A model that is right on every row of its data."""
    torch.manual_seed(0)
    module, points = mlp(6, 3).eval(), tiny.blobs(1200).items
    logits = module(torch.tensor(points)).detach()
    next(reversed(list(module.parameters()))).data -= logits.mean(0)
    return module, Dataset.from_arrays(points, (logits - logits.mean(0)).argmax(1).numpy())


def test_probable_training_rows_cannot_pass_until_that_is_settled(store, memoriser, tmp_path):
    (module, data), loose = memoriser, saved.Contract(epsilon=0.9)
    first, second = data.subset(np.arange(600)), data.subset(np.arange(600, 1200))
    doubted = made(module, data, loose)
    assert doubted.verdict().status == "inconclusive"
    assert all(
        flag in doubted.verdict().explanation for flag in ("--exclude", "--held-out", "--unseen")
    )
    assert saved.check(doubted, unseen=True)["status"] == "pass"

    stages = set()
    vouched = made(
        module, data, loose, unseen=True, progress=lambda stage, *_, **__: stages.add(stage)
    )
    assert "Learning masks" not in stages and vouched.verdict().try_number == 1
    for run in (vouched.id, vouched.save(tmp_path / "run"), saved.refine(vouched, eta=0.6)):
        assert (saved.check(run)["status"], saved.check(run)["unseen"]) == ("pass", True)
    assert doubted.verdict().status == "inconclusive"

    told = made(module, data, loose, exclude=first)
    assert told.verdict().status == "pass" and told.evidence.rows.min() >= 600
    assert made(module, first, loose, held_out=second).verdict().status == "pass"
    half = made(module, first, loose)
    statuses = [saved.check(half, data=second, unseen=word)["status"] for word in (False, True)]
    assert statuses == ["inconclusive", "pass"]


def with_gaps(frame, count):
    return frame.assign(x0=frame["x0"].where(np.arange(len(frame)) >= count))


@pytest.fixture
def passing(store, blob_model):
    return made(blob_model, table(tiny.blobs(4000)), saved.Contract(epsilon=0.2))


def test_skipped_rows_are_reported_and_stop_a_pass_that_they_could_overturn(
    passing, tmp_path, capsys
):
    fresh = table(tiny.blobs(4000, seed=1))
    for gaps, status in ((5, "pass"), (2400, "inconclusive")):
        with pytest.warns(InputWarning, match=f"missing value: {gaps:,}"):
            result = saved.check(passing, data=with_gaps(fresh, gaps))
        assert (result["status"], result["skipped"]) == (status, {"missing value": gaps})
    assert "2,400 more rows were skipped" in result["explanation"]
    with_gaps(fresh, 2400).to_csv(data := tmp_path / "gaps.csv", index=False)
    with pytest.warns(InputWarning, match="2,400"):
        main(["predict", passing.id, f"--data={data}", f"--out={tmp_path / 'out.csv'}", "--json"])
    assert json.loads(capsys.readouterr().out)["skipped"] == {"missing value": 2400}


def test_gaps_count_when_the_other_rows_are_stored_already(passing, blob_model):
    frame = table(tiny.blobs(4000))
    more = pd.concat([frame, with_gaps(table(tiny.blobs(2000, seed=1)), 2000)])
    assert passing.verdict().status == "pass"
    run = made(blob_model, more, passing.contract)
    assert run.verdict().status == "inconclusive"
    assert run.verdict().skipped == pytest.approx(2000 * run.record.split["held_out"] / 4000)
    clean = table(tiny.blobs(2000, seed=2))
    assert made(blob_model, more, passing.contract, held_out=clean).verdict().status == "pass"


def test_a_popular_input_that_flips_counts_as_often_as_it_comes(passing):
    frame, old_flip = table(tiny.blobs(4000, seed=1)), passing.flips()["row"][0]
    answers = saved.predict(passing, frame)
    new_flip = answers[answers["reference"] != answers["decomposed"]]["margin"].idxmin()
    for popular in (frame.loc[[new_flip]], table(tiny.blobs(4000)).loc[[old_flip]]):
        result = saved.check(passing, data=pd.concat([frame, *[popular] * 400]))
        assert result["rates"]["inputs"]["bound"] < 0.2 < result["rates"]["rows"]["disagreement"]
        assert result["status"] == "fail" and "as they come" in result["explanation"]


@pytest.mark.parametrize("side", ["train", "held_out"])
def test_a_run_scores_a_popular_input_on_either_side_of_its_split(passing, blob_model, side):
    loaded = LoadedSubject.open(passing.store, passing.plan.subject)
    popular = loaded.low_margin(getattr(loaded.split, side), 0.1)[0]
    frame = table(tiny.blobs(4000))
    run = made(blob_model, pd.concat([frame, *[frame.loc[[popular]]] * 1000]))
    sample = run.under(saved.Contract(kappa=1)).scored_rows.as_they_come
    copies = np.mean((sample.rows == popular) | (sample.rows >= 4000))
    assert len(sample) == run.record.split["held_out"] and copies == pytest.approx(0.2, abs=0.03)
    assert run.verdict().rows.samples > 1.5 * run.verdict().samples


def test_a_model_of_one_answer_passes_with_the_same_warnings_everywhere(store, tmp_path, capsys):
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


def test_a_lost_rare_class_fails_and_is_named(store):
    run = saved.open_run("example:wordnet-bert", kappa=1)
    answers = np.repeat(np.arange(8), [58, *[300] * 7])
    given = np.where(np.arange(len(answers)) < 35, 1, answers)
    judged = Evidence(answers, answers, np.eye(8)[answers], np.eye(8)[given])
    verdict = run.verdict_on(
        replace(run.scored_rows, inputs=judged, count=len(judged)), run.this_try
    )
    assert verdict.bound < 0.03 and verdict.clauses["fidelity"].status == "fail"
    assert f"'{run.classes[0]}' (35 of its 58" in verdict.explanation
    assert verdict.to_json()["lost_classes"] == run.classes[:1]
    own, exact = judged.by_class(run.classes, 0.05)[run.classes[0]], stats.binomtest(35, 58)
    assert (own["low"], own["high"]) == pytest.approx(tuple(exact.proportion_ci()))


def test_the_quick_verdict_has_the_closest_calls_of_every_class(store, blob_model):
    run = made(blob_model, tiny.blobs(4000), saved.Contract(kappa=0.01), verdict_only=True)
    assert np.bincount(run.nearest.reference).min() >= 30 > run.verdict().samples
    early = run.verdict()
    assert early == saved.open_run(run.complete().id).verdict()


class MostlyUncuttable(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.norm = nn.Linear(6, 32), nn.LayerNorm(32)
        self.mix, self.mixed = nn.Linear(32, 32), nn.LayerNorm(32)
        self.hidden, self.head = nn.Linear(32, 24), nn.Linear(24, 4)

    def forward(self, values):
        return self.head(self.hidden(self.mixed(self.mix(self.norm(self.wide(values))))).relu())


def test_where_units_hold_little_size_is_judged_on_all_weights(store):
    run = made(tiny.shaken(MostlyUncuttable), tiny.blobs(), labels="in-order")
    summary = run.summary()
    assert summary["size"] <= 0.5 < summary["weights_kept"] and summary["weights_in_units"] < 0.5
    assert summary["clauses"]["size"] == "fail"
    assert f"keeps {summary['weights_kept']:.0%} of the weights" in summary["explanation"]
    looser = saved.refine(run, eta=0.2, gamma=1).summary()
    assert looser["clauses"]["size"] == "pass" and 0.75 < looser["weights_kept"] <= 0.8


def test_controls_are_measured_where_the_run_is(passing):
    at_all = saved.check(passing, kappa=1)
    assert (at_all["controls_kappa"], at_all["controls_own"]) == (1, at_all["disagreement"])
    assert at_all["controls"]["no_units"]["disagreement"] == pytest.approx(0.75, abs=0.06)
    near = saved.check(passing)["controls"]["random"]["disagreement"]
    assert at_all["controls"]["random"]["disagreement"] < near / 2
    restored = saved.diagnose(passing, restore="hidden2")["new_runs"][0]["run"]
    assert saved.check(restored)["controls"]["random"]["disagreement"] < near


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
    assert (run.verdict().weights_kept is None) == (run.summary()["weights_in_units"] >= 0.5)


def test_the_share_of_weights_leaves_out_embedding_tables(store):
    module = tiny.encoder()
    run = made(module, tiny.sentences(), tokenizer=tiny.tokenizer(), steps=2)
    outside = sum(
        one.numel() for name, one in module.named_parameters() if "_embeddings" not in name
    )
    assert run.summary()["weights_in_units"] == pytest.approx(run.layout.total / outside)
    assert 0.99 < saved.check("example:wordnet-bert")["weights_in_units"] < 1


def test_a_head_of_many_classes_is_no_reason_to_doubt_the_size(store):
    module = tiny.shaken(lambda: nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 30)))
    run = made(module, tiny.blobs(classes=30), labels="in-order")
    assert run.summary()["weights_in_units"] < 0.5
    assert run.verdict().clauses["size"].status == "pass"
