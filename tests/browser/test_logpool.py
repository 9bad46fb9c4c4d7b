from playwright.sync_api import expect

from benchmarks.harness import settle
from tests.labs.logpool.conftest import save_tiny_model


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def test_the_page_opens_on_a_shipped_study_and_every_section_draws(page):
    page.goto("/logpool")
    expect(page.get_by_text("The best partition found is feasible")).to_be_visible()
    expect(page.get_by_text("90% have a gap")).to_be_visible()
    open_tab(page, "Reference partition")
    expect(page.locator(".js-plotly-plot:visible").first).to_contain_text("0 (34%)")
    open_tab(page, "Random partitions")
    expect(page.get_by_test_id("stTable").last).to_contain_text("50 of 50")
    open_tab(page, "Token by token")
    page.get_by_role("slider", name="Position").press("ArrowRight")
    expect(page.get_by_test_id("stCode")).to_contain_text("who lends you ___")
    settle(page)
    open_tab(page, "Paper and method")
    page.reload()
    expect(page.get_by_text("not a replication")).to_be_visible()
    open_tab(page, "Token by token")
    expect(page.get_by_test_id("stCode")).to_contain_text("who lends you ___")


def test_own_model_texts_and_grouping(page, tmp_path):
    page.goto("/logpool?section=Run+your+own")
    settle(page)
    model = page.get_by_role("combobox", name="Model: a hub name")
    model.fill(save_tiny_model("llama", tmp_path / "model"))
    model.press("Enter")
    page.get_by_text("My own", exact=True).click()
    page.get_by_role("textbox", name="Paste texts").fill("one **text**\nand another")
    upload = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"a = 1\r\nb = 2\r\n"}
    page.locator("input[type=file]").set_input_files(upload)
    settle(page)
    page.get_by_role("textbox", name="Paste texts").blur()
    expect(page.get_by_text("Text file 2")).to_be_visible()
    settle(page)
    open_tab(page, "Components")
    page.reload()
    open_tab(page, "Run your own")
    run = page.get_by_role("button", name="Run the study")
    grouping = page.get_by_role("textbox", name="Your grouping")
    grouping.fill("L9.*; *")
    grouping.press("Enter")
    settle(page)
    run.click()
    expect(page.get_by_text("matches no component")).to_be_visible()
    grouping.fill("*.MLP; *")
    grouping.press("Enter")
    expect(page.get_by_text("matches no component")).to_have_count(0)
    settle(page)
    run.click()
    expect(page.get_by_text("Your grouping is")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Llama, 11 components; 4 texts")).to_be_visible()
