"""The options that say how a service is reached, besides its address."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from booteval.api.client import Client

HttpHeader = Annotated[
    list[str] | None,
    typer.Option(
        "--http-header",
        "-H",
        metavar="'NAME: VALUE'",
        help="Sent with each call to the service, besides those in BOOTEVAL_HEADERS. Repeat it.",
        rich_help_panel="Service",
    ),
]
CaFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The certificate authority to trust, as PEM. Default: BOOTEVAL_CA_FILE.",
        rich_help_panel="Service",
    ),
]


def connect(url: str | None, http_header: list[str] | None, ca_file: Path | None) -> "Client":
    """A client with these options."""
    from booteval.api.client import Client
    from booteval.api.transport import parse_headers

    return Client(url, headers=parse_headers(http_header or ()), ca_file=ca_file)
