"""From a file to a verdict, an explanation and an export; and a form that outlives a reload."""

import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.harness import settle
from tests import tiny


def press(page, name):
    expect(button := page.get_by_role("button", name=name, exact=True)).to_be_enabled()
    settle(page)
    button.click()


def fill(page, role, name, text):
    page.get_by_role(role, name=name).fill(text)
    page.keyboard.press("Enter")
    settle(page)


def test_the_label_map_and_the_pixel_mean_outlive_a_reload(page):
    typed = {"Label to class": "0=NEGATIVE, 1=POSITIVE", "Pixel mean": "0.5, 0.4, 0.3"}
    page.goto("/setup")
    page.get_by_role("radio", name="Use a trained one").click()
    page.get_by_text("Weights, preprocessing and labels").click()
    for name, text in typed.items():
        fill(page, "textbox", name, text)
    page.reload()
    page.get_by_text("Weights, preprocessing and labels").click()
    for name, text in typed.items():
        expect(page.get_by_role("textbox", name=name)).to_have_value(text)


@pytest.mark.parametrize("arch", ["mlp", "cnn1d"])
def test_a_mixed_table_and_signals_go_all_the_way(page, tmp_path, arch):
    signals, labels = tiny.waves()
    np.savez(tmp_path / "waves.npz", x=signals, y=labels % 2)
    tiny.passengers().to_csv(tmp_path / "passengers.csv", index=False)
    page.goto(f"/setup?arch={arch}&epochs=4")
    settle(page)
    file = tmp_path / ("passengers.csv" if arch == "mlp" else "waves.npz")
    page.locator("input[type=file]").first.set_input_files(file)
    press(page, "Check")
    press(page, "Train")
    fill(page, "spinbutton", "Learning steps", "10")
    page.reload()
    expect(page.get_by_role("spinbutton", name="Learning steps")).to_have_value("10")
    press(page, "Decompose")
    expect(page.locator(".verdict")).to_be_visible()
    settle(page)
    run = page.evaluate("new URLSearchParams(location.search).get('run')")

    page.goto(f"/components?run={run}")
    press(page, "Export and measure")
    with page.expect_download() as pending:
        page.get_by_role("button", name="Download the files").click()
    with zipfile.ZipFile(pending.value.path()) as archive:
        assert any(name.endswith(".pt2") for name in archive.namelist())

    page.goto(f"/boundary?run={run}")  # last, since its map keeps the worker busy
    page.get_by_text("Why this answer?").click()
    why = page.locator(".st-key-why")
    shown = why.get_by_text("sex") if arch == "mlp" else why.get_by_alt_text("each step")
    expect(shown.first).to_be_visible()
