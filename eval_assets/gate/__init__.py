"""The merge gate: baselines, the verdict and reviews."""
