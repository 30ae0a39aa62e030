"""The client, under its documented name."""

from booteval.api.client import Client, ServiceError

__all__ = ["Client", "ServiceError"]
