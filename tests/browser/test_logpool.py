from playwright.sync_api import expect

from benchmarks.harness import settle
from tests.labs.logpool.conftest import save_tiny_model


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def test_the_page_opens_on_a_shipped_study_and_every_section_draws(page):
    page.goto("/logpool")
    expect(page.get_by_text("The best partition found is feasible")).to_be_visible()
    charts = page.locator(".js-plotly-plot:visible")
    expect(charts).to_have_count(2)
    for tab, count in (("Reference partition", 6), ("Random partitions", 2), ("Token by token", 3)):
        open_tab(page, tab)
        expect(charts).to_have_count(count)
    expect(charts.first).to_contain_text("Full model")
    before = charts.first.text_content()
    page.get_by_role("slider", name="Position").press("ArrowRight")
    expect(charts.first).not_to_have_text(before)
    open_tab(page, "Other texts")
    expect(page.get_by_text("Rank correlation of the atomic gaps")).to_have_count(2)
    open_tab(page, "Paper and method")
    page.reload()
    expect(page.get_by_role("columnheader", name="The paper claims")).to_be_visible()


def test_own_model_texts_and_grouping(page, tmp_path):
    page.goto("/logpool?section=Run+your+own")
    settle(page)
    model = page.get_by_role("combobox", name="Model: a hub name or a folder")
    model.fill(save_tiny_model("llama", tmp_path / "model"))
    model.press("Enter")
    page.get_by_text("My own", exact=True).click()
    page.get_by_role("textbox", name="Paste texts").fill("one **text**\nand another")
    upload = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"a = 1\r\nb = 2\r\n"}
    page.locator("input[type=file]").set_input_files(upload)
    settle(page)
    run = page.get_by_role("button", name="Run the study")
    grouping = page.get_by_role("textbox", name="Your grouping")
    grouping.fill("L9.*; *")
    grouping.press("Enter")
    settle(page)
    run.click()
    expect(page.get_by_text("matches no component")).to_be_visible()
    grouping.fill("*.MLP; *")
    grouping.press("Enter")
    settle(page)
    run.click()
    expect(page.get_by_text("Your grouping is")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Llama, 11 components; 4 texts")).to_be_visible()
