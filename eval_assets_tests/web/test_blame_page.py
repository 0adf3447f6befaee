def test_a_gates_page_shows_the_harmful_edit_as_text(project, workbench):
    project.start_from(judge=None)
    project.prompt("break 0-10 <script>")
    gate = project.gate("--blame")
    page = workbench.get(f"/runs/{gate['run_id']}?gate={gate['gate_id']}").text
    assert "prompts/support.md, line 1: -50.0 points" in page
    assert '<div class="added">break 0-10 &lt;script&gt;</div>' in page
