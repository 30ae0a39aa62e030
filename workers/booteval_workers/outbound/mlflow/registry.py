"""Reading from and writing to the operator's MLflow server."""

import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from booteval.api.results import PredictionsResult
from booteval.errors import InputError, quote
from booteval.tables.readers.files import read_file
from booteval.tables.table import Table
from booteval_workers import parsing
from booteval_workers.runtime.settings import Settings

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

FOLDER = "booteval"
"""The folder of a run's artifacts, and the prefix of its metrics and of a version's tags."""
CANDIDATE, CHAMPION = "candidate", "champion"
_CLIENT_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # the service has its own, longer retries
}


class NotLogged(InputError):
    """The version's run lacks the predictions or the spec, at least so far."""


@dataclass(frozen=True)
class Logged:
    """What a run holds for booteval."""

    spec: dict[str, Any]
    table: Table


def tag(version: "ModelVersion", name: str) -> str | None:
    """One of booteval's tags on a version."""
    value: str | None = version.tags.get(f"{FOLDER}.{name}")
    return value


class Registry:
    """The server at `BOOTEVAL_MLFLOW_URL`. MLflow's own variables hold the credentials."""

    def __init__(self, settings: Settings) -> None:
        if not settings.mlflow_url:
            raise InputError(
                "mlflow_not_configured", "Set BOOTEVAL_MLFLOW_URL to the MLflow server's address."
            )
        for name, value in _CLIENT_DEFAULTS.items():
            os.environ.setdefault(name, value)
        try:
            from mlflow import MlflowClient
        except ImportError:
            raise InputError(
                "mlflow_not_configured", "Install booteval's extra: pip install '.[mlflow]'."
            ) from None
        self.settings = settings
        self._client = MlflowClient(settings.mlflow_url, settings.mlflow_url)

    def version(self, name: str, number: str) -> "ModelVersion":
        """A version as it stands now, which an event may not show."""
        return self._client.get_model_version(name, number)

    def champion(self, name: str) -> str | None:
        """The number of the version that holds the alias."""
        number = self._client.get_registered_model(name).aliases.get(self.settings.mlflow_alias)
        return None if number is None else str(number)

    def recent_versions(self, seconds: float) -> Iterator["ModelVersion"]:
        """The versions of all models that are at most so old, newest first."""
        since, token = 1000 * (time.time() - seconds), None
        while True:
            page = self._client.search_model_versions(
                max_results=200, order_by=["creation_timestamp DESC"], page_token=token
            )
            yield from (version for version in page if version.creation_timestamp >= since)
            if not (token := page.token) or page[-1].creation_timestamp < since:
                return

    def logged(self, version: "ModelVersion") -> Logged:
        """The spec and the predictions in a version's run."""
        run = self._run_of(version)
        files = {
            Path(file.path).name: file for file in self._client.list_artifacts(run, FOLDER) if not file.is_dir
        }
        predictions = [name for name in files if name.partition(".")[0] == "predictions"]
        if "spec.json" not in files or not predictions:
            detail = (
                f"The run of version {version.version} lacks {FOLDER}/spec.json or {FOLDER}/predictions.*."
            )
            raise NotLogged("not_logged", detail)
        if len(predictions) > 1:
            raise InputError(
                "invalid_artifacts", f"The run of version {version.version} has several predictions files."
            )
        with tempfile.TemporaryDirectory(prefix="booteval-") as folder:

            def download(name: str, limit: str) -> Path:
                if (size := files[name].file_size or 0) > getattr(self.settings, limit):
                    raise InputError(
                        "limit_exceeded", f"{name} has {size:,} bytes, past BOOTEVAL_{limit.upper()}."
                    )
                return Path(self._client.download_artifacts(run, f"{FOLDER}/{name}", folder))

            spec = parsing.decode(download("spec.json", "max_inline_bytes").read_bytes(), self.settings)
            return Logged(spec, read_file(download(predictions[0], "max_upload_bytes"), self.settings))

    def log(self, version: "ModelVersion", result: PredictionsResult, metadata: Mapping[str, str]) -> None:
        """The estimates and limits as metrics of the version's run, and the report and result as artifacts."""
        from mlflow.entities import Metric

        values: dict[str, float | None] = {}
        for e in result.estimates:
            if e.model == CANDIDATE and e.slice is None and e.label is None:
                values |= {e.metric: e.estimate, f"{e.metric}/low": e.low, f"{e.metric}/high": e.high}
        for c in result.comparisons:
            if c.slice is None:
                fields = {"": c.difference, "/low": c.low, "/high": c.high, "/p_value": c.p_value}
                values |= {f"{c.metric}/difference{field}": value for field, value in fields.items()}
        run, now = self._run_of(version), round(1000 * time.time())
        metrics = [
            Metric(f"{FOLDER}/{re.sub('[(=+]', '_', key).replace(')', '')}", value, now, 0)
            for key, value in values.items()
            if value is not None
        ]
        self._client.log_batch(run, metrics)
        self._client.log_text(run, result.report(metadata=metadata), f"{FOLDER}/report.html")
        self._client.log_text(run, result.model_dump_json(indent=2), f"{FOLDER}/result.json")

    def set_tags(self, version: "ModelVersion", **tags: str) -> None:
        """Set booteval's tags, in the order given."""
        for name, value in tags.items():
            self._client.set_model_version_tag(
                version.name, version.version, f"{FOLDER}.{name}", value[:5000]
            )

    def promote(self, version: "ModelVersion") -> None:
        """Move the alias to this version."""
        self._client.set_registered_model_alias(version.name, self.settings.mlflow_alias, version.version)

    def _run_of(self, version: "ModelVersion") -> str:
        run: str | None = version.run_id
        if not run and (logged_model := re.fullmatch(r"models:/(m-\w+)", version.source or "")):
            run = self._client.get_logged_model(logged_model[1]).source_run_id
        if not run:
            raise NotLogged("not_logged", f"Version {version.version} has no run.")
        require_own_server(self._client.get_run(run).info.artifact_uri or "", self.settings.mlflow_url)
        return run


def require_own_server(artifacts: str, server: str) -> None:
    """Older servers let anyone place a run's artifacts on another host, which would get the credentials."""
    place = urlsplit(artifacts)
    is_server = place.scheme in ("http", "https", "mlflow-artifacts", "ftp", "sftp")
    if is_server and place.netloc not in ("", urlsplit(server).netloc):
        raise InputError(
            "invalid_artifacts", f"The run's artifacts are on another server, {quote(place.hostname)}."
        )
