import re

from playwright.sync_api import expect

import saved_engine
from benchmarks.harness import settle
from saved_engine.explaining.specimen import Specimen
from saved_engine.pipeline.loaded_run import LoadedRun
from tests.browser.test_analysis import click_point


def test_from_a_flip_to_a_blamed_unit_which_is_put_back_and_opened(page, server):
    run = saved_engine.open_run("example:fashion-resnet", saved_engine.Store(server.home))
    found = run.explain(row=run.flips()["row"][0])
    page.goto("/boundary?run=example:fashion-resnet")
    page.get_by_text("Why this answer?").click()
    panel = page.locator(".st-key-why")
    expect(panel).to_contain_text(
        f"from {found.gaps['reference']:+.2f} to {found.gaps['components']:+.2f}"
    )
    restored = []
    for at, unit in found.units.head(3).iterrows():
        settle(page)
        box = panel.get_by_test_id("stCheckbox").nth(at)
        expect(box).to_contain_text(f"{unit['gain']:+.2f} {unit['class']}: {unit['name']}")
        box.locator("label").click()
        restored.append((run.classes.index(unit["class"]), unit["unit"]))
        after = Specimen.of(LoadedRun.of(run), found.input).what_if(restored)
        runner_up, top = sorted(after.scores[0])[-2:]
        expect(panel).to_contain_text(f", by {top - runner_up:.2f}.")
    expect(panel).to_contain_text(
        "The components disagree" if after.differs[0] else "The components agree"
    )
    settle(page)
    panel.get_by_role("button", name="Open").first.click()
    unit = found.units["unit"][0]
    expect(page.locator(".st-key-unit-card")).to_contain_text(
        f"Kept by {run.masks[:, unit].sum()} of 10"
    )
    expect(page.locator(".st-key-unit-card h3")).to_be_in_viewport()
    settle(page)
    page.get_by_role("link", name="Masks", exact=True).click()
    expect(page).to_have_url(re.compile(rf"masks\?.*unit={unit}\b"))
    expect(page.locator(".st-key-unit-card")).to_contain_text(run.layout.unit_name(unit))
    settle(page)
    click_point(page, "heatmap", 1, 40)
    expect(page).not_to_have_url(re.compile(rf"unit={unit}\b"))
