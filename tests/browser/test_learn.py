"""A teacher walks the lesson on a projector, while a visitor looks on."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.harness import serve, settle


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("home"), "--read-only") as server:
        yield server


def metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def press(page, name):
    page.locator("button").filter(has_text=name).first.click()


def arrive(page, step):
    expect(page.locator("h1")).to_contain_text(f"{step}. ")
    page.locator(f".st-key-step-{step} .main-svg").first.wait_for()
    settle(page)
    expect(page.get_by_role("button", name="Ask the room")).to_be_in_viewport(ratio=1, timeout=5000)


def advance(page, step):
    press(page, "Next")
    expect(page).to_have_url(re.compile(f"step={step}$"))
    arrive(page, step)


def click_point(page, chart, index):
    """Click a point of the chart's last trace, which holds what can be picked."""
    point = page.locator(f".st-key-{chart} .scatterlayer .trace").last.locator(".point").nth(index)
    box = point.bounding_box()
    place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*place)
    page.locator(f".st-key-{chart} .hovertext").wait_for()
    page.mouse.click(*place)


def slide(page, name, share):
    track = page.locator(f'[class*="st-key-lesson-{name}--"]')
    thumb, box = track.get_by_test_id("stSliderThumbValue").bounding_box(), track.bounding_box()
    page.mouse.click(box["x"] + share * box["width"], thumb["y"] + thumb["height"] + 8)


def test_the_whole_lesson(page, server):
    outside = []
    page.on("request", lambda sent: sent.url.startswith(server.url) or outside.append(sent.url))
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto("/learn")
    arrive(page, 1)
    answer, first = page.get_by_text("Accuracy counts"), metric(page, "close calls").inner_text()
    expect(answer).to_be_hidden()
    press(page, "Ask the room")
    expect(answer).to_be_visible()
    page.keyboard.press("Escape")
    press(page, "Training 2")
    expect(metric(page, "close calls")).not_to_have_text(first)
    press(page, "Reset")
    expect(metric(page, "close calls")).to_have_text(first)

    advance(page, 2)
    slide(page, "share", 0.85)
    expect(page.get_by_text("5,000 of 10,000 points")).to_be_visible()

    advance(page, 3)
    click_point(page, "lesson-search", 14 * 29 + 18)
    expect(page).to_have_url(re.compile(r"x=0\.8&y=0\.0"))
    settle(page)
    press(page, "Play")
    expect(page.locator(".film-caption")).to_contain_text("PGD")
    assert page.get_by_text("Below zero, the answer has flipped").is_hidden()
    page.get_by_role("slider", name="Radius").press("Home")
    expect(page.get_by_text("Out of reach")).to_be_visible()

    advance(page, 4)
    first = metric(page, "Close calls").inner_text()
    click_point(page, "lesson-neurons", 2)
    expect(page).to_have_url(re.compile("off=3$"))
    settle(page)
    click_point(page, "lesson-neurons", 2)
    expect(page).to_have_url(re.compile("step=4$"))
    slide(page, "moment", 0.02)
    expect(metric(page, "Close calls")).not_to_have_text(first)

    advance(page, 5)
    expect(metric(page, re.compile("Overlap FAIL"))).to_have_text("100%")
    press(page, "Cut very deep")
    expect(metric(page, re.compile("changed FAIL"))).to_be_visible()

    advance(page, 6)
    press(page, "Draw 100 more")
    expect(metric(page, "wrong")).to_have_text(re.compile(r"^[0-5] of 110"))
    press(page, "No allowance")
    expect(metric(page, "wrong")).to_have_text(re.compile(r"^[3-7]\d of 110"))

    advance(page, 7)
    expect(page.get_by_text("FAIL", exact=True)).to_be_visible()
    slide(page, "overlap", 0.77)
    expect(page).to_have_url(re.compile("overlap=0.8"))
    slide(page, "cut", 0.23)
    expect(page.get_by_text("PASS", exact=True)).to_be_visible()

    visitor = page.context.new_page()
    visitor.goto("/learn?step=7")
    expect(visitor.get_by_text("FAIL", exact=True)).to_be_visible()
    visitor.close()

    advance(page, 8)
    page.get_by_role("link", name="Open this run").last.click()
    expect(page).to_have_url(re.compile("run=[0-9a-f]{16}"))
    expect(page.get_by_text("held-out inputs · made on")).to_be_visible()
    assert not [url for url in outside if url.startswith("http")]
