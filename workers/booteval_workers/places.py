"""Which URLs a caller may name as a job's dataset."""

from booteval.errors import InputError
from booteval.tables.addresses import Address
from booteval_workers.runtime.settings import Settings


def require_listed(url: str, owner: str, settings: Settings) -> list[str]:
    """The prefixes that the operator has given the `owner`, if one of them holds the URL."""
    prefixes = [prefix for name, prefix in settings.source_prefixes if name in (None, owner)]
    address = Address.of(url)
    if not any(Address.of(prefix).holds(address) for prefix in prefixes):
        detail = "This place may not be read. The operator lists the allowed ones in BOOTEVAL_SOURCES."
        raise InputError("source_not_allowed", detail, "/dataset")
    return prefixes
