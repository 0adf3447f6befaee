import re

from eval_assets_tests.support.pictures import picture, put, with_code

SCRIPT = b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>"


def test_a_runs_page_shows_a_picture_and_offers_any_other_file_only_for_saving(project, workbench):
    [row] = with_code(project, {"python": "app:answer"}, count=1)
    put(project, "golden/photo.png", picture("red"))
    put(project, "golden/drawing.svg", SCRIPT)
    project.golden([row | {"files": [row["files"], "photo.png", "drawing.svg"]}])
    page = workbench.get(f"/runs/{project.run()['run_id']}?status=all").text
    _, photo, drawing = re.findall(r'<a class="file" href="(.*?)"', page)
    assert f'<img src="{photo}"' in page
    assert workbench.get(photo).content == picture("red")
    for address in (drawing, f"{drawing}.svg", f"{drawing}.html"):
        headers = workbench.get(address).headers
        assert headers["Content-Type"] == "application/octet-stream"
        assert headers["Content-Disposition"] == "attachment"
