"""Running and gating from Python, such as in a test or a notebook."""
