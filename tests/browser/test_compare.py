from playwright.sync_api import expect

import saved_engine
from benchmarks.harness import settle
from saved_engine import api
from saved_engine.storage.store import Store
from tests import tiny


def test_the_page_opens_on_the_questions_and_a_link_reopens_a_comparison(page):
    page.goto("/compare")
    expect(page.get_by_text("The paper claims")).to_have_count(3)
    expect(page.locator(".js-plotly-plot:visible")).to_have_count(3)
    page.get_by_role("tab", name="Runs side by side").click()
    expect(page.get_by_text("Settings that differ")).to_be_visible()
    page.goto("/compare?runs=example:fashion-resnet,example:fashion-resnet-aware,gone")
    expect(page.get_by_text("This store has no run gone")).to_be_visible()
    settle(page)
    page.reload()
    settings = page.get_by_test_id("stTable").last
    expect(settings).to_contain_text("Decomposition-aware training")
    expect(settings).not_to_contain_text("Seed")
    expect(page.locator(".js-plotly-plot:visible .legendtext")).to_have_count(2)


def test_a_button_on_diagnose_trains_an_aware_model_and_shows_before_and_after(page, server):
    store, data = Store(server.home), tiny.blobs(rows=300)
    model = saved_engine.train("mlp", data, epochs=1, store=store)
    run = api.decompose(model, data, store=store, steps=5, points=0)
    page.goto(f"/diagnose?run={run.id}")
    page.get_by_role("tab", name="Aware training").click()
    steps = page.get_by_role("spinbutton", name="Training steps")
    steps.fill("10")
    steps.press("Enter")
    settle(page)
    page.get_by_role("button", name="Train a decomposition-aware model").click()
    expect(page.get_by_text("After. Disagreement went from")).to_be_visible()
    page.get_by_role("link", name="Compare their settings").click()
    expect(page.get_by_test_id("stTable").last).to_contain_text("components, 10 steps")
