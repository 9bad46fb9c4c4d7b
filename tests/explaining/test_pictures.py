"""What the figures draw, against the masks, the evidence and the networks."""

import json
import shutil
import sys
from collections import Counter
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import saved_engine as saved
from benchmarks.harness import chromium_path
from saved_engine.analysis import samples, slices, units
from saved_engine.analysis.plane import Plane
from saved_engine.cli import main
from saved_engine.figures import overlap
from saved_engine.figures.masks import unit_heatmap
from saved_engine.figures.network import network
from saved_engine.figures.plane import plane
from saved_engine.masks.overlap import jaccard
from saved_engine.models.inputs import Inputs
from saved_engine.models.units import Layout, UnitGroup
from saved_engine.pipeline.loaded_run import LoadedRun
from tests.explaining.checks import drawn_card, stored_plane, true_plane


@pytest.fixture(scope="module", params=["lbmask", "obs"])
def run(request, tmp_path_factory, blob_home):
    home = saved.Store(tmp_path_factory.mktemp("pictures"))
    shutil.copytree(blob_home.store.home, home.home, dirs_exist_ok=True)
    frozen = saved.open_run(blob_home.id, home)
    return saved.refine(frozen, eta=0.8, method="obs") if request.param == "obs" else frozen


def squares(figure):
    """Legend entry → its units."""
    return {
        one.name: set(one.customdata)
        for one in figure.data
        if one.type == "bar" and one.x is not None
    }


def test_the_network_shows_who_keeps_each_unit(run):
    kept = [set(np.flatnonzero(mask)) for mask in run.masks]
    every, keepers = set(range(run.layout.units)), Counter(u for own in kept for u in own)
    alone, few = ({unit for unit in kept[1] if keepers[unit] == count} for count in (1, 2))
    figure = network(run, 1)
    wanted = {"kept alone": alone, "shared with a few": few}
    wanted |= {"shared with most": kept[1] - alone - few, "cut": every - kept[1]}
    assert squares(figure) == {f"{name}: {len(own)}": own for name, own in wanted.items()}
    shares = next(one.text for one in figure.data if "kept" in str(one.text))
    assert shares == tuple(f"<b>{run.masks[1, at].mean():.0%}</b> kept" for at in run.layout.spans)
    assert list(squares(network(run, 1, 3)).values()) == [
        kept[1] - kept[3],
        kept[1] & kept[3],
        kept[3] - kept[1],
        every - kept[1] - kept[3],
    ]


def test_a_classs_error_is_what_its_cut_units_would_add(run):
    card, loaded, logits = run.class_card("c1"), LoadedRun.of(run), run.evidence.logits

    def lead(scores):
        return scores[:, 1] - np.delete(scores, 1, 1).max(1)

    near = run.evidence[np.argsort(np.abs(lead(logits)))[:100]]
    whole = loaded.component(1, np.flatnonzero(~run.masks[1]).tolist())
    added = Inputs(loaded.model, run.data).outputs(whole, near.rows)[:, 0] - near.scores[:, 1]
    slope = np.polyfit(lead(near.logits) - lead(near.scores), added, 1)[0]
    assert sum(card.survey.errors) == pytest.approx(slope, rel=0.05, abs=0.02)
    bars = card.figures()["network"].data[-1]
    assert bars.text == tuple(f"{share:z.0%}" for share in card.survey.errors)


def test_a_card_has_the_numbers_of_its_class(run):
    card, flips = drawn_card(run, 2), run.flips(everywhere=True)
    found, own = card.to_json(), run.judged[run.judged.reference == 2]
    assert (found["samples"], found["disagreement"]) == (
        len(own),
        pytest.approx(own.differs.mean()),
    )
    assert found["size"] == run.layout.parameters(run.masks[2]) / run.layout.total
    nearest = sorted((0, 1, 3), key=lambda other: -run.overlaps[2, other])
    assert list(found["shares_most_with"].items()) == [
        (f"c{k}", run.overlaps[2, k]) for k in nearest
    ]
    assert (
        found["flipped_rows"]
        == flips.query("reference == 'c2' or decomposed == 'c2'")["row"].tolist()
    )
    assert f"{own.differs.sum()} of its {len(own)} boundary inputs" in card._repr_html_()


def test_the_plane_is_a_slice_of_both_models(run):
    true_plane(run)


def test_the_plane_draws_known_boundaries_and_the_wedge_between_them():
    axis = np.linspace(-2, 2, 9)
    x, y = np.meshgrid(axis, axis)
    logits, scores = (np.dstack([gap, 0 * gap]) for gap in (1 - x, -0.5 - x + 0.25 * y))
    figure = plane(Plane(axis, np.array([1, 0]), logits, scores, np.zeros(2)), ["b", "a"])
    drawn = {
        one.name: (one.x[np.isfinite(one.x)], one.y[np.isfinite(one.y)]) for one in figure.data[2:5]
    }
    np.testing.assert_allclose(drawn["the reference's boundary"][0], 1, atol=0.02)
    x, y = drawn["the components' boundary"]
    np.testing.assert_allclose(x, -0.5 + 0.25 * y, atol=0.05)
    x, y = drawn["they disagree"]
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(1.5 * 4, rel=0.02)
    names = [one.text for one in sorted(figure.layout.annotations, key=lambda one: one.x)]
    between = "reference: <b>a</b><br>components: <b>b</b>"
    assert names == ["both say<br><b>a</b>", between, "both say<br><b>b</b>"]


def test_flips_of_any_margin_come_surest_first(store):
    run = saved.open_run("example:wordnet-bert", kappa=0.02)
    flips, flipped = run.flips(everywhere=True), run.evidence[run.evidence.differs]
    assert flips["margin"].tolist() == sorted(flipped.margins, reverse=True)
    assert set(run.flips()["row"]) < set(flips["row"]) == set(run.data.rows["row"][flipped.rows])


def test_pairs_are_counted_alike_everywhere(run):
    by_pair, members = run.disagreement_by(slices.BY_PAIR), slices.members(run, slices.BY_PAIR)
    for pair in units.top_pairs(run, run.overlaps, 6, None).query("inputs > 0").itertuples():
        name, both = f"{pair.first} and {pair.second}", tuple(map(int, pair.Index.split(",")))
        listed = samples.chosen(run, pair=both)
        assert (pair.inputs, pair.flips) == (len(listed), listed.differs.sum())
        assert by_pair.loc[name, ["inputs", "flips"]].tolist() == [pair.inputs, pair.flips]
        assert set(members[name]) == set(listed.rows)
    assert by_pair["flips"].sum() == run.verdict().disagreeing


def test_judged_on_stress_the_moved_input_is_explained(blob_run):
    run = blob_run.under(blob_run.contract.changed(judged_on="stress"))
    one = run.stress[:1]
    why, source = (own.explain(row=int(one.rows[0])) for own in (run, blob_run))
    gap = np.subtract(*one.logits[0, one.rivals[0]])
    assert why.gaps["reference"] == gap != source.gaps["reference"]
    total = why.attributions["reference"].sum() + why.baseline_gaps["reference"]
    assert total == pytest.approx(gap, abs=0.05)
    moved = stored_plane(run, int(one.rows[0]), generated=True)
    middle = len(moved.axis) // 2
    np.testing.assert_allclose(
        moved.logits[middle, middle], one.logits[0, moved.classes], atol=1e-3
    )


def synthetic(count):
    """Classes of the same parity keep nearly the same units."""
    rng = np.random.default_rng(0)
    masks = (rng.random((2, 300)) < 0.4)[np.arange(count) % 2] ^ (rng.random((count, 300)) < 0.05)
    return SimpleNamespace(
        masks=masks,
        overlaps=jaccard(masks.astype(float) @ masks.T),
        classes=[str(at) for at in range(count)],
        layout=Layout((UnitGroup("only", "neurons", 300, 1),)),
        contract=saved.Contract(),
    )


@pytest.mark.parametrize("count", [2, 10, 77, 1_000])
def test_any_number_of_classes_is_drawn_in_order_of_similarity(count):
    run = synthetic(count)
    figure, others = overlap.matrix(run), run.overlaps[np.triu_indices(count, 1)]
    heatmap, order = figure.data[0], list(map(int, figure.layout.yaxis.ticktext))
    wanted = np.where(np.eye(len(order)), np.nan, run.overlaps[np.ix_(order, order)])
    np.testing.assert_array_equal(heatmap.z, wanted)
    assert len(order) == min(count, 80) and np.count_nonzero(np.diff(np.mod(order, 2))) == 1
    least = min(np.nanmin(wanted), others.max() - overlap.LEAST_RANGE)
    assert (heatmap.zmin, heatmap.zmax) == pytest.approx((least, others.max()), abs=0.011)
    assert "γ = 0.5" in str(heatmap.colorbar.to_plotly_json())
    kept, classes = unit_heatmap(run, [0], np.arange(count)).data[0].z, np.arange(count)
    rows = units.by_similarity(run.overlaps, classes)
    np.testing.assert_allclose(kept.mean(1), run.masks[rows].mean(1), atol=0.04)


@pytest.mark.parametrize("name", ["layer{stage}.{block}.conv{at}", "Layer {number}"])
def test_fifty_layers_become_a_few_blocks_in_order(name):
    places = [(stage, block, at) for stage in range(4) for block in range(4) for at in range(3)]
    names = [name.format(stage=s, block=b, at=a, number=n) for n, (s, b, a) in enumerate(places)]
    blocks = units.blocks(Layout(tuple(UnitGroup(one, "channels", 8, 1) for one in names)))
    assert [at for own in blocks.values() for at in own] == list(range(48))
    assert list(blocks)[-1] in ("layer3", "Layer 44 to 47") and len(blocks) <= 14


def test_the_card_command_prints_and_draws(blob_run, tmp_path, capsys):
    assert main(["card", blob_run.id, "c3", "--json", "--out", str(tmp_path / "card.html")]) == 0
    card = blob_run.class_card(3)
    assert json.loads(capsys.readouterr().out)["removal"] == card.to_json()["removal"]
    assert card.check in (tmp_path / "card.html").read_text("utf-8")
    assert main(["card", blob_run.id, "zebra"]) == 2


def test_saving_says_what_it_lacks(blob_run, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "kaleido", None)
    for more, reason in (("--only=masks", "pip install"), ("--only=x", "no figure 'x'")):
        assert main(["figures", blob_run.id, "--out", str(tmp_path), more]) == 2
        assert reason in capsys.readouterr().err


def test_figures_are_saved_with_their_labels_whole(tmp_path):
    pytest.importorskip("kaleido")
    if not chromium_path():
        pytest.skip("needs Chromium")
    long = "a class whose name goes on for very much longer than most <b>do</b>"
    figure = overlap.matrix(SimpleNamespace(**vars(synthetic(2)) | {"classes": [long, "b"]}))
    svg, png = saved.save_figures({"pairs": figure}, tmp_path)
    assert {long, "Each pair of classes"} <= set(ElementTree.parse(svg).getroot().itertext())
    assert Image.open(png).width == 2_200
