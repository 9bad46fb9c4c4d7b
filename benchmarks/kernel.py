"""How quickly the kernel lab's theory controls answer: `python -m benchmarks.kernel`.

Each time runs from a key press on a slider, in Chromium, until the page's numbers have changed
and its script has ended. It includes the slider's own wait for further key presses.
"""

import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.harness import chromium, serve, settle

MOVES = 9
WATCH = """() => {
    const numbers = () => [...document.querySelectorAll('[data-testid=stMetricValue], .textpoint')]
        .map(each => each.textContent).join();
    const before = numbers();
    window.answered = new Promise(done => addEventListener('keydown', ({timeStamp}) => {
        const poll = setInterval(() => {
            const idle = document.querySelector('[data-test-script-state=notRunning]');
            if (idle && numbers() !== before) {
                clearInterval(poll);
                done((performance.now() - timeStamp) / 1000);
            }
        }, 10);
    }, {once: true, capture: true}));
}"""


def seconds_to_answer(page: Page, key: str) -> float:
    page.get_by_role("slider").last.focus()
    page.evaluate(WATCH)
    page.keyboard.press(key)
    seconds: float = page.evaluate("window.answered")
    settle(page)
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as home, serve(Path(home)) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        server.sign_in(page.context)
        for topic in ("Addition", "Context", "Transitivity", "Depth"):
            page.goto(f"{server.url}/kernel?topic={topic}")
            settle(page)
            keys = (("ArrowLeft", "ArrowRight")[move % 2] for move in range(MOVES))
            times = [seconds_to_answer(page, key) for key in keys]
            print(f"{topic}: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
