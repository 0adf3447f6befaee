"""Running git, and where a commit stands among the branches."""
