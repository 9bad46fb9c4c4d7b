from playwright.sync_api import expect

import saved_engine
from benchmarks.harness import settle
from saved_engine.storage.store import Store
from tests.diagnosis import planted


def test_the_top_advice_on_the_narrow_resnet_ends_at_a_contract_that_it_meets(page, server):
    name = "example:fashion-resnet-narrow"
    promise = saved_engine.diagnose(saved_engine.open_run(name, Store(server.home)))["passes_at"][0]
    page.goto(f"/diagnose?run={name}")
    expect(page.get_by_text("Overlap: the classes need the same units")).to_be_visible()
    settle(page)
    page.locator(".st-key-flips .point").last.click(force=True)
    page.wait_for_url("**pair=**")
    settle(page)
    page.get_by_role("link", name="Settle for the nearest contract").click()
    verdict = page.locator(".verdict")
    for text in ("Pass", f"at most {promise['bound']:.1%}"):
        expect(verdict).to_contain_text(text)


def test_the_resnet_is_led_to_its_aware_twin_which_passes(page):
    runs = (saved_engine.open_run(f"example:fashion-resnet{end}") for end in ("", "-aware"))
    change = "from {:.1%} to {:.1%}".format(*(run.verdict().disagreement for run in runs))
    page.goto("/diagnose?run=example:fashion-resnet")
    expect(page.locator(".st-key-remedies")).to_contain_text(change)
    page.get_by_role("link", name="Open the run that passes").click()
    expect(page.locator(".verdict")).to_contain_text("Pass")


def test_a_new_run_is_diagnosed_remedied_and_compared_under_its_thresholds(page, server):
    run = planted.decompose(Store(server.home), method="random")
    page.goto(f"/diagnose?run={run.id}&epsilon=0.12")
    page.get_by_role("button", name="Run the trials").first.click()
    expect(page.get_by_text("Learning: better masks exist")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    settle(page)
    remedies = page.locator(".st-key-remedies")
    remedies.get_by_role("button", name="Full run: LBMask").click()
    expect(remedies).to_contain_text("Better")
    remedies.get_by_role("link", name="Compare").click()
    expect(page.get_by_text("disagreement up to 12%")).to_be_visible()
    expect(page.get_by_role("table").first).to_contain_text("PASS")
