"""Every setting, each read from the `BOOTEVAL_*` variable of its name."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from redis import ConnectionPool, RedisError

from booteval.errors import InputError
from booteval.limits import MIB, Limits, count_cores
from booteval.schema.request import Rule
from booteval.tables.addresses import Address, is_url

ANONYMOUS = "~"
"""The one owner of a service without keys. No key can have this name."""
PORT = 8000
DAY = 86_400.0
KEY_PREFIX = "booteval:"
"""Of every key and channel in Redis."""
REDIS_RETRY_SECONDS = 0.2
REDIS_TIMEOUTS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 5}
"""Unless the URL sets others. Older releases of redis-py would wait for ever on a server that hangs."""
REDIS_SOCKET_OPTIONS = (
    "client_name",
    "health_check_interval",
    "retry_on_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "socket_timeout",
)
WEBHOOK_SECRET = r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2,3}={0,2})?"


class CannotStart(Exception):
    """The settings or the machine keep a command from starting; the text names the remedy."""


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


class Settings(BaseSettings, Limits):
    """docs/operations.md explains each one."""

    model_config = SettingsConfigDict(
        env_prefix="BOOTEVAL_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int = Field(PORT, ge=0, le=65_535)
    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local" / "share" / "booteval")
    workers: PositiveInt = Field(default_factory=count_cores)
    redis_url: SecretStr = SecretStr("")
    redis_memory_bytes: PositiveInt = 4096 * MIB
    drain_seconds: PositiveFloat = 20.0
    heartbeat_file: Path | None = None
    path_prefix: str = ""

    api_keys: SecretStr = SecretStr("")
    allow_anonymous: bool = False

    sources: str = ""

    webhook_urls: str = ""
    webhook_secret: SecretStr = SecretStr("")
    retry_seconds: PositiveFloat = 5.0

    mlflow_url: str = ""
    mlflow_webhook_secret: SecretStr = SecretStr("")
    mlflow_gate: list[Rule] = Field(default_factory=list)
    mlflow_promote: bool = False
    mlflow_alias: str = "champion"
    mlflow_poll_seconds: PositiveFloat = 300.0

    result_ttl_seconds: PositiveFloat = 30 * DAY
    history_ttl_seconds: PositiveFloat = 731 * DAY
    dataset_ttl_seconds: PositiveFloat = 7 * DAY
    download_ttl_seconds: PositiveFloat = DAY

    max_upload_bytes: PositiveInt = 512 * MIB
    max_inline_bytes: PositiveInt = 64 * MIB
    max_stored_bytes: PositiveInt = 2048 * MIB
    max_active_jobs: PositiveInt = 2_000
    max_queued_jobs: PositiveInt = 20_000
    max_job_seconds: PositiveFloat = 8 * 3600.0
    max_unsent_bytes: PositiveInt = 512 * MIB
    max_file_requests: PositiveInt = 32
    max_file_memory_bytes: PositiveInt = 4096 * MIB
    max_file_seconds: PositiveFloat = 300.0

    @cached_property
    def keys(self) -> list[tuple[str, str]]:
        """Each name and secret. A name may have several secrets, so that one can replace another."""
        pairs = (item.partition(":") for item in _items(self.api_keys.get_secret_value()))
        return [(name.strip(), secret.strip()) for name, _, secret in pairs]

    @property
    def owners(self) -> set[str]:
        """The names that can have jobs."""
        names = {name for name, _ in self.keys} or {ANONYMOUS}
        return names | {self.mlflow_owner} if self.mlflow_url else names

    @cached_property
    def webhook_prefixes(self) -> list[str]:
        """The destinations that callers may name."""
        return _items(self.webhook_urls)

    @cached_property
    def source_prefixes(self) -> list[tuple[str | None, str]]:
        """The places that callers may have read, each for one name or for all."""
        pairs = (
            ("", "", item) if is_url(item) or "=" not in item else item.partition("=")
            for item in _items(self.sources)
        )
        return [(name.strip() or None, prefix.strip()) for name, _, prefix in pairs]

    @property
    def mlflow_owner(self) -> str:
        """The name that the registry's jobs belong to."""
        return "mlflow" if self.keys else ANONYMOUS

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, value: object) -> object:
        """Kubernetes sets BOOTEVAL_PORT=tcp://… in every pod beside a Service that is called booteval."""
        return PORT if re.match("(tcp|udp|sctp)://", str(value)) else value

    @field_validator("redis_url")
    @classmethod
    def _a_url_that_connects(cls, value: SecretStr) -> SecretStr:
        if not (url := value.get_secret_value()):
            return value
        if not url.startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("It starts with redis://, rediss:// or unix://.")
        known = ("db", "username", "password", "protocol", *REDIS_SOCKET_OPTIONS)
        try:
            for name in parse_qs(urlsplit(url).query):
                if name not in known and not name.startswith("ssl_"):
                    raise TypeError
            ConnectionPool.from_url(url).make_connection()  # which does not connect yet
        except (TypeError, ValueError, RedisError):  # their text may hold the password
            options = f"{', '.join(known)} and, with rediss://, redis-py's ssl_ options"
            raise ValueError(f"Its port or an option is wrong. It takes {options}.") from None
        return value

    @field_validator("path_prefix")
    @classmethod
    def _a_simple_path(cls, value: str) -> str:
        prefix = f"/{value.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", prefix, re.ASCII):
            raise ValueError("Give a path such as /booteval, of letters, digits, '.', '_', '~' and '-'.")
        return prefix

    @model_validator(mode="after")
    def _usable(self) -> Self:
        well_formed = (
            re.fullmatch(r"[\w.-]{1,64}", n, re.ASCII) and re.fullmatch("[!-~]+", s) for n, s in self.keys
        )
        if not all(well_formed) or (self.api_keys.get_secret_value() and not self.keys):
            raise ValueError(
                "BOOTEVAL_API_KEYS takes comma-separated name:secret pairs. A name holds letters, digits, "
                "'.', '_' and '-', and a secret is ASCII without spaces."
            )
        if len({secret for _, secret in self.keys}) < len(self.keys):
            raise ValueError("Two entries of BOOTEVAL_API_KEYS share a secret.")
        if not all(
            u.scheme in ("http", "https") and u.hostname for u in map(urlsplit, self.webhook_prefixes)
        ):
            raise ValueError("BOOTEVAL_WEBHOOK_URLS takes comma-separated http:// or https:// URLs.")
        for name, prefix in self.source_prefixes:
            try:
                Address.of(prefix)
            except InputError as error:
                raise ValueError(
                    f"BOOTEVAL_SOURCES takes comma-separated PREFIX or NAME=PREFIX. {error}"
                ) from None
            if name and self.keys and name not in self.owners:
                raise ValueError(f"BOOTEVAL_SOURCES names {name!r}, which BOOTEVAL_API_KEYS does not.")
        secret = self.webhook_secret.get_secret_value()
        if self.webhook_prefixes and not re.fullmatch(WEBHOOK_SECRET, secret):
            raise ValueError(
                "BOOTEVAL_WEBHOOK_URLS needs BOOTEVAL_WEBHOOK_SECRET: whsec_ and at least 24 bytes in base64."
            )
        if self.mlflow_promote and not self.mlflow_gate:
            raise ValueError(
                "BOOTEVAL_MLFLOW_PROMOTE needs BOOTEVAL_MLFLOW_GATE: only that gate moves the alias."
            )
        if self.mlflow_webhook_secret.get_secret_value() and not self.mlflow_url:
            raise ValueError("BOOTEVAL_MLFLOW_WEBHOOK_SECRET needs BOOTEVAL_MLFLOW_URL.")
        return self
