# The assets score the project in EVAL_ASSETS_PROJECT, or else the one in the working directory.
load_from:
  - python_module: eval_assets.definitions
