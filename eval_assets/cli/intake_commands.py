"""Commands."""

import typer


def register(feedback: typer.Typer, golden: typer.Typer) -> None:
    pass
