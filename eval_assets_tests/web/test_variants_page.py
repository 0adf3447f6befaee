from playwright.sync_api import expect


def test_the_variants_page_plots_quality_against_cost(project, workbench, page):
    assert "No comparison yet" in workbench.get("/variants").text
    project.model("<b>large", model="large-1", price={"input": 10, "output": 20})
    project.cli("compare", "--vary", "target.model=bot,<b>large")
    page.goto(f"{workbench.url}/variants")
    expect(page.locator("#ranking")).to_contain_text("<b>large")
    drawn = (
        "Chart.getChart(document.querySelector('canvas')).data.datasets.map(s => s.data.map(d => [d.x, d.y]))"
    )
    assert page.evaluate(drawn) == [[[0.00012, 100]], [[0.0012, 100]]]
    page.locator("#ranking a").last.click()
    expect(page.locator("main")).to_contain_text("eval-assets replay")
    workbench.get("/variants?id=other", 404)
