from playwright.sync_api import expect

from benchmarks.harness import settle
from saved_engine.storage.store import Store
from tests.diagnosis import planted


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def test_an_example_opens_diagnosed_and_findings_lead_to_their_evidence(page):
    page.goto("/diagnose?run=example:fashion-resnet")
    expect(page.get_by_text("The worst pair is")).to_be_visible()
    charts, pair = page.locator(".js-plotly-plot:visible"), page.get_by_label("Class pair")
    expect(charts).to_have_count(3)
    settle(page)
    page.locator(".st-key-flips .point").last.click(force=True)
    page.wait_for_url("**pair=**")
    settle(page)
    chosen = pair.input_value()
    open_tab(page, "Shared units")
    expect(pair).to_have_value(chosen)
    expect(page.get_by_text("The fit inputs that excite it most")).to_be_visible()
    for tab, text in (("Entanglement", "The text example"), ("Drift", "In the reference")):
        open_tab(page, tab)
        expect(charts.filter(has_text=text)).to_have_count(1)
    page.locator(".st-key-evidence-1 button:visible").click()
    expect(page.get_by_text("Does the seed matter?")).to_be_in_viewport()


def test_a_new_run_is_measured_and_its_layer_restored_and_compared(page, server):
    run = planted.decompose(Store(server.home), "second")
    page.goto(f"/diagnose?run={run.id}&section=Which+layer")
    expect(page.get_by_text("The worst pair is")).to_be_visible()
    page.get_by_role("button", name="Run the trials").last.click()
    expect(page.get_by_text("Restoring second undoes")).to_be_visible()
    page.get_by_role("button", name="Make a run with second restored").click()
    page.get_by_role("link", name="Compare with second restored").click()
    page.wait_for_url("**/compare?**")
    settle(page)
    expect(page.get_by_role("table").last).to_contain_text("second restored")
