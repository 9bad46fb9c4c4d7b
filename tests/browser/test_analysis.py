"""The main job, in Chromium."""

import re

from playwright.sync_api import expect

import saved_engine
from benchmarks.harness import nudge, serve, settle
from saved_engine import Store
from tests import tiny

# The screen position of a point of a Plotly trace.
POSITION = """(chart, [trace, at]) => {
    const data = chart._fullData[trace], {xaxis, yaxis} = chart._fullLayout;
    const box = chart.getBoundingClientRect();
    const along = (axis, value) => axis._offset + axis.d2p(value);
    return [box.x + along(xaxis, data.x[at]), box.y + along(yaxis, data.y[at])];
}"""


def visit(page, path):
    page.goto(path)
    settle(page)


def click_point(page, key, trace, at):
    chart = page.locator(f".st-key-{key} .js-plotly-plot")
    chart.locator(".main-svg").first.wait_for()
    chart.scroll_into_view_if_needed()
    page.wait_for_timeout(500)
    x, y = chart.evaluate(POSITION, [trace, at])
    page.mouse.move(x - 1, y)
    page.wait_for_timeout(300)
    page.mouse.click(x, y, delay=50)


def test_a_deep_link_works_on_a_fresh_server(browser, tmp_path):
    with serve(tmp_path) as fresh, browser.new_page() as page:
        fresh.sign_in(page.context)
        page.set_default_timeout(120_000)
        page.goto(f"{fresh.url}/boundary?run=example:wordnet-bert&epsilon=0.01")
        expect(page.locator("h1")).to_contain_text("Where the decision is close")
        expect(page.get_by_test_id("stPlotlyChart").first).to_be_visible()
        expect(page.get_by_text("Fail", exact=True).first).to_be_visible()
        expect(page.get_by_test_id("stSidebar")).to_contain_text("Sparsity required")
        settle(page)


def test_clicking_a_sample_shows_it_and_the_link_keeps_it(page):
    visit(page, "/boundary?list=Map")
    click_point(page, "map", 2, 5)
    expect(page).to_have_url(re.compile(r"sample=\d+"))
    row = int(re.search(r"sample=(\d+)", page.url)[1])
    text = saved_engine.open_run("example:wordnet-bert").data.rows["text"][row]
    expect(page.locator(".st-key-sample-card")).to_contain_text(text)
    page.reload()
    expect(page.locator(".st-key-sample-card")).to_contain_text(text)

    flip = saved_engine.open_run("example:wordnet-bert").flips().iloc[0]
    page.get_by_role("textbox", name="A sentence").fill(flip["input"])
    page.keyboard.press("Enter")
    expect(page.locator(".st-key-own-card")).to_contain_text(f"reference says {flip['reference']}")
    settle(page)
    page.locator(".st-key-why-own summary").click()
    page.locator(".st-key-why-own").get_by_role("button", name="Open").first.click()
    expect(page.locator(".st-key-unit-card h3")).to_be_in_viewport()


def test_the_network_opens_layers_and_units_and_is_saved(page, tmp_path):
    run = saved_engine.open_run("example:fashion-resnet")
    visit(page, "/masks?run=example:fashion-resnet")
    page.locator(".st-key-top-units").wait_for()
    chart = page.locator(".st-key-network .js-plotly-plot")
    chart.hover()
    bar, legend = (chart.locator(part).bounding_box() for part in (".modebar", ".legend"))
    assert bar["y"] + bar["height"] <= legend["y"] + 1
    with page.expect_download() as download:
        chart.get_by_role("button", name="Save as SVG").click()
    assert all(layer in download.value.path().read_text("utf-8") for layer in run.layout.layers)

    traces = chart.evaluate("c => c._fullData.map(t => t.customdata?.[1] ?? null)")
    click_point(page, "network", traces.index(run.layout.layers[1]), 1)
    expect(page).to_have_url(re.compile(f"layer={run.layout.layers[1]}"))
    settle(page)
    expect(page.locator(".st-key-heatmap")).to_be_in_viewport()
    chart.locator(".bars .point").first.scroll_into_view_if_needed()
    chart.locator(".bars .point").first.click(force=True)
    unit = chart.evaluate(
        "c => c._fullData.find(t => t.type == 'bar' && t.visible === true).customdata[0]"
    )
    expect(page.get_by_role("heading", name=run.layout.unit_name(unit))).to_be_in_viewport()


def test_clicking_a_slice_lists_its_inputs(page):
    visit(page, "/boundary?list=Table")
    value, counts = next(saved_engine.open_run("example:wordnet-bert").disagreement_by().iterrows())
    click_point(page, "slices", 0, 0)
    expect(page).to_have_url(re.compile(f"slice={value}"))
    expect(page.get_by_text(f"of {counts['inputs']:.0f}, the surest")).to_be_attached()
    expect(page.locator(".st-key-inputs")).to_be_in_viewport()


def test_clicking_a_pair_selects_it_on_the_next_page_too(page):
    visit(page, "/overlap")
    click_point(page, "matrix", 1, 2)
    run = saved_engine.open_run("example:wordnet-bert")
    rows = run.figures()["overlap"].layout.yaxis.ticktext
    pair = sorted(run.classes.index(rows[at]) for at in (0, 3))
    title = " and ".join(run.classes[index] for index in pair)
    expect(page.get_by_role("heading", name=title)).to_be_visible()
    page.get_by_role("link", name="Boundary", exact=True).click()
    expect(page).to_have_url(re.compile(r"boundary\?.*pair={}(,|%2C){}".format(*pair)))


def test_moving_eta_refines_survives_a_reload_and_adds_a_point(page, server):
    visit(page, "/tradeoff")
    count = page.get_by_text(re.compile(r"\d+ of \d+ runs"))
    before = int(count.inner_text().split()[2])
    nudge(page, "η", 3)
    expect(page.get_by_text("Refining for overlap 0.5 and sparsity 0.53")).to_be_visible()
    expect(page.get_by_text("Old result.")).to_be_visible()
    page.reload()
    expect(count).to_contain_text(f"of {before + 1} runs")
    expect(page.get_by_text("Old result.")).to_have_count(0)

    made = saved_engine.open_run(re.search(r"run=(\w+)", page.url)[1], Store(server.home))
    assert (made.plan.eta, len(list((server.home / "runs").iterdir()))) == (0.53, 1)
    page.get_by_role("link", name="Verdict").click()
    expect(page.locator(".verdict")).to_contain_text(made.verdict().explanation)


def test_cancel_puts_the_slider_back_and_a_point_opens_its_run(page, held_worker):
    visit(page, "/tradeoff?eta=0.77")
    page.get_by_role("button", name="Cancel").click()
    expect(page).to_have_url(re.compile(r"eta=0\.5&"))
    settle(page)
    traces = page.locator(".st-key-disagreement .js-plotly-plot").evaluate(
        "c => c._fullData.map(t => t.name)"
    )
    click_point(page, "disagreement", traces.index("fail"), 0)
    expect(page).not_to_have_url(re.compile(r"gamma=0\.5&eta=0\.5&"))


def test_an_uploaded_csv_is_trained_on_decomposed_and_judged(page, tmp_path):
    tiny.sentences(400).to_csv(tmp_path / "topics.csv", sep=";", index=False, encoding="utf-8-sig")
    for part in (tiny.encoder(), tiny.tokenizer()):
        part.save_pretrained(tmp_path / "bert")
    visit(page, "/setup")
    page.locator("input[type=file]").first.set_input_files(tmp_path / "topics.csv")
    expect(page.get_by_role("button", name="Check")).to_be_enabled()
    page.get_by_role("combobox", name=re.compile("Architecture")).fill(str(tmp_path / "bert"))
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Check").click()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_text("Reference accuracy")).to_be_visible()
    page.get_by_role("spinbutton", name="Learning steps").fill("30")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Decompose").click()
    expect(page.locator(".verdict")).to_contain_text("boundary inputs")
    expect(page.get_by_text("on topics.csv · 3 classes")).to_be_visible()
