def test_the_pull_requests_comment_names_the_harmful_edit(hosting):
    pull = hosting.push(1, "break 0-20")
    assert (hosting.on_pull(pull, arguments=["--blame"]).code, hosting.state(pull)) == (1, "failure")
    [comment] = hosting.github.our_comments(1)
    assert "One edit costs 50.0 points" in comment and "\n+break 0-20\n" in comment
