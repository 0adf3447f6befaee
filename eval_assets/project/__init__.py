"""evals.yaml and its files, in the working tree or at a commit, read as suites."""
