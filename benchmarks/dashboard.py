"""What a visitor waits for in Chromium: the first screen, the sliders and an explanation."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.harness import chromium, nudge, serve, settle

READING_SECONDS = 8  # a visitor reads the verdict before moving anything


def wait_for(page: Page, condition: str, argument: str = "") -> None:
    page.wait_for_function(f"argument => {condition}", arg=argument, polling=50)


def judged_again(page: Page, slider: str) -> float:
    """From the key press to a changed verdict text."""
    before = page.locator(".verdict p").text_content() or ""
    changed = "document.querySelector('.verdict p').textContent != argument"
    nudge(page, slider, 0)
    start = time.perf_counter()
    page.keyboard.press("ArrowRight")
    wait_for(page, changed, before)
    taken = time.perf_counter() - start
    settle(page)
    return taken


def refined(page: Page, slider: str, steps: int) -> dict[str, float]:
    text = "document.body.textContent"
    old = f"{text}.includes('Old result')"
    start = time.perf_counter()
    nudge(page, slider, steps)
    taken = {}
    for moment, condition in {
        "acknowledged": old,
        "provisional": f"{text}.includes('Provisional') || !{old}",
        "verdict": f"!{old} && {text}.includes('Next')",
        "all_evidence": f"{text}.includes('Would any masks do')  && !{text}.includes('Gathering')",
    }.items():
        wait_for(page, condition)
        taken[moment] = time.perf_counter() - start
        if moment == "verdict":
            wait_for(page, f"{text}.includes('Gathering')")
    return taken


def explained(page: Page, url: str) -> dict[str, float]:
    """Medians, once the model is loaded: another input's explanation, and another unit's card."""
    page.goto(url)
    page.get_by_text("Why this answer?").click()
    page.get_by_text("The cut units to blame").wait_for()
    taken: dict[str, list[float]] = {"explanation": [], "unit": []}
    panel, card = ".st-key-why", ".st-key-unit-card"
    changed = "(document.querySelector('{}')?.innerHTML ?? argument) != argument"
    for word in ("river", "fruit", "muscle", "tool"):
        settle(page)
        before = page.locator(f"{panel} .stHtml").first.inner_html()
        page.get_by_role("textbox", name="Search the texts").fill(word)
        start = time.perf_counter()
        page.keyboard.press("Enter")
        wait_for(page, changed.format(f"{panel} .stHtml"), before)
        taken["explanation"].append(time.perf_counter() - start)
    page.goto(url)
    page.get_by_text("Why this answer?").click()
    for turn in range(4):
        settle(page)
        before = page.evaluate(f"document.querySelector('{card} .stHtml')?.innerHTML ?? ''")
        start = time.perf_counter()
        page.locator(panel).get_by_role("button", name="Open").nth(turn).click()
        wait_for(page, changed.format(f"{card} .stHtml"), before)
        taken["unit"].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in taken.items()}


def report(name: str, result: object) -> None:
    print(json.dumps({name: result}), flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        with serve(Path(home)) as server:
            server.sign_in(page.context)
            start = time.perf_counter()
            page.goto(server.url)
            page.locator(".verdict").wait_for()
            report("first_screen", time.perf_counter() - start)
            time.sleep(READING_SECONDS)
            for name, letter in (("epsilon", "ε"), ("kappa", "κ")):
                report(name, statistics.median(judged_again(page, letter) for _ in range(3)))
            page.goto(server.url)  # back to the run's own κ, whose boundary inputs are stored
            settle(page)
            report("eta", refined(page, "η", 5))
            report("explaining", explained(page, f"{server.url}/boundary"))


if __name__ == "__main__":
    main()
