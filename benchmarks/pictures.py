"""Follow the tutorial in Chromium, and take the manual's pictures: `python -m benchmarks.pictures`.

It prints the seconds that each step took. To take only some, name `exploring`, `slider` or
`tutorial`.
"""

import io
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import Page, ViewportSize

from benchmarks.harness import ROOT, chromium, nudge, serve, settle

IMAGES = ROOT / "docs" / "images"
TRAINING = "train --arch resnet --width 0.5 --epochs 3 --data example:fashion"
FRAME_MILLISECONDS = 900
SCREEN: ViewportSize = {"width": 1280, "height": 840}


def screen(page: Page) -> Image.Image:
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB").quantize(256)


def take(page: Page, name: str) -> None:
    settle(page)
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)  # for the charts
    screen(page).save(IMAGES / f"{name}.png", optimize=True)


@contextmanager
def step(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(json.dumps({name: round(time.perf_counter() - start)}), flush=True)


def enter(page: Page, role: str, name: str, text: str) -> None:
    page.get_by_role(role, name=name).fill(text)  # type: ignore[arg-type]
    page.keyboard.press("Enter")
    settle(page)


def explore(page: Page) -> None:
    """Each picture runs from the top of one element to the bottom of another."""
    page.set_viewport_size({"width": 1500, "height": 1800})
    for name, path, first, last in (
        ("class", "/masks?run=example:fashion-resnet&class=Ankle boot", "network", "top-units"),
        ("plane", "/boundary?run=example:fashion-resnet", "plane", "plane"),
    ):
        page.goto(path)
        page.locator(f".st-key-{last} .main-svg").first.wait_for()
        settle(page)
        page.wait_for_timeout(1000)  # for the charts
        top, end = (page.locator(f".st-key-{key}").bounding_box() for key in (first, last))
        assert top and end
        top["height"] = end["y"] + end["height"] - top["y"]
        picture = Image.open(io.BytesIO(page.screenshot(clip=top))).convert("RGB")
        picture = ImageOps.expand(picture, 16, "white")
        picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(
            IMAGES / f"{name}.png", optimize=True
        )
    page.set_viewport_size(SCREEN)


def film_the_slider(page: Page) -> None:
    """A refinement, from the old verdict to the new, with a pause on each."""
    page.goto("/")
    page.locator(".main-svg").first.wait_for()
    settle(page)
    frames = [screen(page)] * 2
    nudge(page, "η", 25)
    page.get_by_text("Provisional").wait_for()
    while page.get_by_text("Old result").count():
        frames.append(screen(page))
        page.wait_for_timeout(1200)
    page.get_by_text("Would any masks do").wait_for()
    page.get_by_text("Gathering").wait_for(state="detached")
    settle(page)
    first, *rest = frames + [screen(page)] * 4
    first.save(
        IMAGES / "slider.gif",
        save_all=True,
        append_images=rest,
        duration=FRAME_MILLISECONDS,
        loop=0,
    )


def follow_the_tutorial(page: Page, model: Path) -> None:
    with step("training"):
        command = [sys.executable, "-m", "saved_engine", *TRAINING.split(), "--out", str(model)]
        subprocess.run(command, check=True, stdout=sys.stderr)
    with step("check"):
        page.goto("/setup")
        page.locator("button").filter(has_text="Path or name").click()
        enter(page, "combobox", "A file or folder", "example:fashion")
        page.locator("button").filter(has_text="Use a trained one").click()
        enter(page, "combobox", "A folder, a hub name", model.name)
        page.get_by_role("button", name="Check").click()
        enter(page, "spinbutton", "Learning steps", "300")
    take(page, "check")
    with step("verdict"):
        page.get_by_role("button", name="Decompose").click()
        page.locator(".verdict").wait_for()
    page.get_by_text("Would any masks do").wait_for()
    page.get_by_text("Gathering").wait_for(state="detached")
    take(page, "verdict")
    with step("diagnosis"):
        page.get_by_role("link", name="Find out why").click()
        page.get_by_role("button", name="Run the trials").first.click()
        page.get_by_role("button", name="Cancel").wait_for()
        page.get_by_role("button", name="Cancel").wait_for(state="detached")
    take(page, "diagnosis")
    page.get_by_role("link", name="Settle for the nearest contract").click()
    page.locator(".verdict").wait_for()
    page.get_by_text("Gathering").wait_for(state="detached")
    take(page, "passing")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder, "home"), folder=Path(folder)) as server,
        chromium() as browser,
    ):
        page = browser.new_page(viewport=SCREEN, base_url=server.url)
        server.sign_in(page.context)
        page.set_default_timeout(600_000)
        tutorial = partial(follow_the_tutorial, model=Path(folder, "my-model"))
        scenes: dict[str, Callable[[Page], None]]
        scenes = {"exploring": explore, "slider": film_the_slider, "tutorial": tutorial}
        for name in sys.argv[1:] or scenes:
            scenes[name](page)


if __name__ == "__main__":
    main()
