"""The workbench."""

from contextlib import suppress
from typing import Annotated

import typer

from eval_assets.project.opening import open_store
from eval_assets.web.access import AccessPolicy
from eval_assets.web.app import serve

Token = Annotated[
    str | None,
    typer.Option(envvar="EVAL_ASSETS_UI_TOKEN", help="What visitors sign in with.", show_default=False),
]
HostNames = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A further name that browsers use, such as a proxy's."),
]


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8400,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs a token.")] = "127.0.0.1",
    token: Token = None,
    allow_host: HostNames = None,
) -> None:
    """Serve the workbench: trends, runs, reviews, curation, labelling and cost."""
    access = AccessPolicy(host, token, allow_host or [])
    with open_store() as store, suppress(KeyboardInterrupt):
        serve(store, access, port)
