"""Partial runs and labels in the workbench."""


def test_a_partial_run_is_marked_and_labelled_but_does_not_stand_for_the_suite(project, workbench):
    project.branch("change")
    project.prompt("Be brief.")
    project.commit("Try <i>less</i>")
    full = project.run()["run_id"]
    partial = project.run("--limit", 2, "--label", "<b>short</b>")["run_id"]
    for path in ("/runs", f"/runs/{partial}"):
        page = workbench.get(path).text
        assert "partial: 2 of 20 cases" in page
        assert "&lt;b&gt;short&lt;/b&gt;" in page and "Try &lt;i&gt;less&lt;/i&gt;" in page
    for path in ("/", "/trend"):
        page = workbench.get(path).text
        assert full in page and partial not in page
