"""The command line. Commands import what they need when they run, so that --help is quick."""

from eval_assets.cli.app import main, process_main

__all__ = ["main", "process_main"]
