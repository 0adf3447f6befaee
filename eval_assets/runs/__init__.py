"""The version tuple, and one case from input to score."""
