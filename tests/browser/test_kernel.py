from playwright.sync_api import expect

from benchmarks.harness import settle


def metric(page, name):
    """Compare it with a list, which waits while a rerun still shows the old one too."""
    return page.get_by_test_id("stMetric").filter(has_text=name).get_by_test_id("stMetricValue")


def open_topic(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def click_point(page, chart, index):
    """Click a point of a chart's first scatter trace. Plotly needs the hover to come first."""
    settle(page)
    figure = page.locator(f"[class*=st-key-][class*={chart}]").last
    point = figure.locator(".scatterlayer .trace").first.locator(".point").nth(index)
    point.hover(force=True)
    figure.locator(".hovertext").wait_for()
    point.click(force=True)


def upload(page, text):
    file = {"name": "items.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("input[type=file]").set_input_files(file)


def test_the_theory_answers_its_controls(page):
    page.goto("/kernel?s1of2=0.25")
    expect(metric(page, "Slope on test items")).to_have_text(["0.333"])
    click_point(page, "addition-grid", 16)
    expect(page.locator(".st-key-addition-terms").first).to_contain_text("first = -3, second = 3")

    open_topic(page, "Context")
    expect(metric(page, "CD-3 margin")).to_have_text(["-0.189"])
    click_point(page, "phase-map", 0)
    expect(metric(page, "Single components")).to_have_text(["0.017"])
    page.get_by_role("slider").first.press("End")
    expect(metric(page, "Single components")).to_have_text(["0.330"])
    expect(page.get_by_role("slider").last).to_have_value("0")  # the only one that is possible

    open_topic(page, "Transitivity")
    expect(metric(page, "Ties")).to_have_text(["0 of 30", "64 of 64"])
    open_topic(page, "Depth")
    expect(metric(page, "Pairs")).to_have_text(["0.094"])


def test_own_task_and_features(page):
    page.goto("/kernel?topic=Your+task")
    expect(metric(page, "determined")).to_have_text(["9 of 29"])
    click_point(page, "marking-grid", 4)
    expect(metric(page, "determined")).to_have_text(["12 of 28"])

    page.get_by_text("Upload a table").click()
    expect(metric(page, "determined")).to_have_text(["0 of 18"])
    upload(page, "**a**,b,target\n<b>x</b>,u,1\n<b>x</b>,v,2\ny,u,4\ny,v,\n")
    expect(page.get_by_text("all sums of terms for **a**, b")).to_be_visible()
    expect(metric(page, "determined")).to_have_text(["1 of 1"])
    expect(page.get_by_test_id("stPlotlyChart").first).to_contain_text("<b>x</b>")

    open_topic(page, "Your representation")
    page.get_by_text("Upload features").click()
    expect(metric(page, "Single components")).to_have_text(["0.400"])
    upload(page, "a,b,f\nx,u,1\nx,v,oops\ny,u,2\n")
    expect(page.get_by_test_id("stAlert")).to_contain_text("'f' is 'oops'")
    upload(page, "a,b,f,g,target\nx,u,0,0,1\nx,v,0,1,2\ny,u,1,0,3\ny,v,1,1,9\n")
    expect(metric(page, "Single components")).to_have_text(["0.500"])
    expect(page.get_by_test_id("stAlert")).to_have_count(0)


def test_choices_survive_another_tab_and_a_reload(page):
    page.goto("/kernel?topic=Your+task&way=Upload+a+table")
    expect(metric(page, "determined")).to_have_text(["0 of 18"])
    upload(page, "a,b,c,target\nx,u,p,1\nx,v,p,2\ny,u,p,4\ny,v,q,5\nz,u,q,7\nz,v,p,\n")
    expect(page.get_by_text("terms for a, b, c that")).to_be_visible()
    page.get_by_role("button", name="Remove c").first.click()
    expect(page.get_by_text("terms for a, b that")).to_be_visible()
    settle(page)
    click_point(page, "grid", 2)
    expect(page.get_by_test_id("stPlotlyChart").last).to_contain_text("target 4")
    settle(page)
    open_topic(page, "Depth")
    page.reload()
    open_topic(page, "Your task")
    expect(page.get_by_text("terms for a, b that")).to_be_visible()
    expect(page.get_by_test_id("stPlotlyChart").last).to_contain_text("target 4")


def test_sweeps_open_full_and_a_network_trains_in_the_worker(page):
    page.goto("/kernel?topic=Deep+networks")
    expect(page.get_by_test_id("stTable")).to_contain_text("CD-3 is below chance")
    page.get_by_text("One experiment").click()
    page.get_by_role("button", name="More").click()
    page.get_by_role("spinbutton", name="Inputs").fill("100")
    page.keyboard.press("Enter")
    settle(page)
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_text("Verdict: inconclusive")).to_be_visible()
