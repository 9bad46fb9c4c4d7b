"""Reloads, tabs, Back and films, in Chromium."""

import re

import psutil
from playwright.sync_api import expect

import saved_engine
from benchmarks.harness import nudge, settle
from saved_engine import Store
from saved_engine.runs.jobs import Queue
from tests import tiny

EXAMPLE = "example:wordnet-bert"


def verdict(**thresholds):
    return saved_engine.open_run(EXAMPLE).verdict(**thresholds).explanation


def test_back_undoes_a_slider_at_once_and_a_link_keeps_the_bound(slow_page):
    page = slow_page
    page.goto("/?epsilon=0.07&bound=clopper-pearson")
    settle(page)
    nudge(page, "ε", -4)
    expect(page.locator(".verdict")).to_contain_text(verdict(epsilon=0.03, bound="clopper-pearson"))
    expect(page).to_have_url(re.compile(r"epsilon=0\.03"))
    for _ in range(4):  # the keys may have reached the server one by one
        if "epsilon=0.07" not in page.url:
            page.go_back()
            settle(page)
    expect(page.locator(".verdict")).to_contain_text(verdict(epsilon=0.07, bound="clopper-pearson"))
    page.get_by_role("link", name="See how far it can shrink").click()
    expect(page.get_by_text("The ticked run.")).to_be_visible()
    expect(page.get_by_text(verdict(epsilon=0.07, bound="clopper-pearson"))).to_be_visible()
    page.get_by_role("link", name="Masks", exact=True).click()
    expect(page).to_have_url(re.compile(r"masks\?.*bound=clopper"))
    page.go_back()
    expect(page.locator("h1")).to_contain_text("What sparsity costs")


def test_a_job_belongs_to_its_tab_through_a_reload(page, server, held_worker):
    queue = Queue(Store(server.home))
    page.goto("/?eta=0.71")
    expect(page.get_by_text("Refining for overlap")).to_be_visible()
    other = page.context.new_page()
    other.goto("/?run=example:fashion-resnet")
    expect(other.locator(".verdict")).to_contain_text("Inconclusive")
    expect(other.get_by_text("Refining for overlap")).to_have_count(0)
    for tab in (page, other):  # a tab can hand its name over once its script has run
        tab.wait_for_function("window.savedIsWatching")
    name = page.evaluate("window.savedTab")
    page.reload()
    page.wait_for_function("window.savedTab")
    assert page.evaluate("window.savedTab") == name
    settle(page)
    page.get_by_role("button", name="Cancel").click()
    expect(page).to_have_url(re.compile(r"eta=0\.5&"))
    settle(page)
    assert [job.state for job in queue.recent() if job.params.get("eta") == 0.71] == ["cancelled"]


def test_back_from_a_run_returns_to_the_lessons_step_and_data(page):
    page.goto("/learn?step=8&shape=moons&allowed=0.2")
    page.get_by_role("link", name="Open this run").first.click()
    expect(page.locator(".verdict")).to_contain_text(verdict(epsilon=0.2))
    page.go_back()
    expect(page.locator("h1")).to_contain_text("8. Real models")
    expect(page).to_have_url(re.compile("shape=moons"))


def test_a_film_plays_to_its_end_with_no_word_from_the_server(page, server):
    page.goto("/learn?step=4")
    settle(page)
    page.get_by_role("button", name="Play").click()
    caption = page.locator(".film-caption")
    expect(caption).to_contain_text("Step")
    first = page.locator(".st-key-lesson-neurons .scatterlayer").inner_html()
    server_process = psutil.Process(server.process.pid)
    server_process.suspend()
    try:
        page.wait_for_function(
            "/Step [56]00/.test(document.querySelector('.film-caption')?.textContent)"
        )
    finally:
        server_process.resume()
    assert page.locator(".st-key-lesson-neurons .scatterlayer").inner_html() != first


def test_one_click_changes_a_tab_of_compare(slow_page):
    slow_page.goto("/compare")
    for tab, text in (
        ("Runs side by side", "Settings that differ"),
        ("Why vision?", "by a factor of"),
    ):
        slow_page.get_by_role("tab", name=tab).click()
        expect(slow_page.get_by_text(text).first).to_be_visible()
        settle(slow_page)


def test_a_shared_job_goes_on_when_one_tab_cancels(page, server, held_worker):
    other, queue = page.context.new_page(), Queue(Store(server.home))
    for tab in (page, other):
        tab.goto("/?eta=0.72")
        tab.wait_for_function("window.savedIsWatching")  # it has a name of its own
        expect(tab.get_by_text("Refining for overlap")).to_be_visible()
    for tab, state in ((page, "queued"), (other, "cancelled")):
        settle(tab)
        tab.get_by_role("button", name="Cancel").click()
        expect(tab).to_have_url(re.compile(r"eta=0\.5&"))
        assert [job.state for job in queue.recent() if job.params.get("eta") == 0.72] == [state]


def test_fresh_datas_verdict_outlives_a_reload_and_a_failed_download_says_why(
    page, server, tmp_path
):
    store, fresh = Store(server.home), tmp_path / "fresh.csv"
    model = saved_engine.train("mlp", tiny.passengers(), epochs=1, store=store)
    run = saved_engine.decompose(model, tiny.passengers(), store=store, steps=5, points=0)
    tiny.passengers(400).to_csv(fresh, index=False)
    page.goto(f"/?run={run.id}")
    page.get_by_text("Judge these masks on fresh data").click()
    page.locator("input[type=file]").set_input_files(fresh)
    expect(button := page.get_by_role("button", name="Judge", exact=True)).to_be_enabled()
    settle(page)
    button.click()
    expect(page.get_by_text("fresh rows: ")).to_be_visible()
    page.reload()
    expect(page.get_by_text(saved_engine.check(run, data=fresh)["explanation"])).to_be_visible()

    page.goto(f"/components?run={run.id}&tool=Report and gate")
    settle(page)
    store.delete("models", run.record.model)
    page.get_by_role("button", name="Download the run").click()
    expect(page.get_by_text("is not among the models stored")).to_be_visible()
