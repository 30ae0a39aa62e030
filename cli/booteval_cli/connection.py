"""The options that say how a service is reached, besides its address."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from booteval_cli.help import Texts, option

if TYPE_CHECKING:
    from booteval.api.client import Client

_HEADER = "Sent with each call to the service, besides those in BOOTEVAL_HEADERS. Repeat it."
_CA_FILE = "The certificate authority to trust, as PEM. Default: BOOTEVAL_CA_FILE."
HttpHeader = Annotated[Texts, option(_HEADER, "'NAME: VALUE'", "Service", "--http-header", "-H")]
CaFile = Annotated[Path | None, option(_CA_FILE, "FILE", "Service")]


def connect(url: str | None, http_header: list[str] | None, ca_file: Path | None) -> "Client":
    """A client with these options."""
    from booteval.api.client import Client
    from booteval.api.transport import parse_headers

    return Client(url, headers=parse_headers(http_header or ()), ca_file=ca_file)
