"""evals.yaml as typed models, and reading a project from a folder or a git ref."""
