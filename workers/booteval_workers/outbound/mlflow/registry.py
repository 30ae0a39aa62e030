"""The operator's MLflow server: its model versions, and booteval's tags on them."""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from booteval.errors import InputError
from booteval_workers.runtime.settings import Settings

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

PREFIX = "booteval"
"""The start of the names of booteval's tags and metrics. It is also the folder of the artifacts."""
CANDIDATE, CHAMPION = "candidate", "champion"
TRANSIENT_ERRORS = ("not_logged", "mlflow_failed")
"""These may go away by themselves, so a version that has one is still tried again."""
_CLIENT_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # the service has its own, longer retries
}
_USUAL_WORKSPACE = os.environ.get("MLFLOW_WORKSPACE") or None
_workspaces_in_use: list[str | None] = []
_turns = threading.Condition()


def is_gone(error: Exception) -> bool:
    """Whether MLflow answered that it has no such thing."""
    return getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"


def as_input_error(error: Exception) -> InputError:
    """A failure of MLflow or of its artifact store, in words that hold no password."""
    if isinstance(error, InputError):
        return error
    cause = re.sub(r"(?<=//)[^/\s]*@", "", str(error))[:1000]
    return InputError(
        "mlflow_failed", f"MLflow or its artifact store failed ({type(error).__name__}): {cause}"
    )


def is_copy(version: "ModelVersion") -> bool:
    """Whether the version was made from another, as `copy_model_version` does."""
    return bool(re.fullmatch(r"models:/[^/]+/\w+", version.source or ""))


def has_foreign_tags(version: "ModelVersion") -> bool:
    """Whether booteval's tags were written for another version. Format 1 wrote no `judged`."""
    judged = version.tags.get(f"{PREFIX}.judged")
    return is_copy(version) if judged is None else bool(judged != _address(version))


def tag(version: "ModelVersion", name: str) -> str | None:
    """One of booteval's tags, if it was written for this very version."""
    return None if has_foreign_tags(version) else version.tags.get(f"{PREFIX}.{name}")


def is_settled(version: "ModelVersion") -> bool:
    """Whether nothing is left to do for the version."""
    return bool(tag(version, "verdict")) and tag(version, "error") not in TRANSIENT_ERRORS


def _address(version: "ModelVersion") -> str:
    return f"{version.name}/{version.version}"


class Registry:
    """The server at `BOOTEVAL_MLFLOW_URL`. MLflow's own variables hold the credentials."""

    def __init__(self, settings: Settings) -> None:
        if not settings.mlflow_url:
            raise InputError(
                "mlflow_not_configured", "Set BOOTEVAL_MLFLOW_URL to the MLflow server's address."
            )
        if settings.mlflow_url.startswith(("databricks-uc", "uc:")):
            raise InputError(
                "mlflow_not_configured",
                "Unity Catalog is not supported. Set BOOTEVAL_MLFLOW_URL to an open-source MLflow server.",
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
        self.client = MlflowClient(settings.mlflow_url, settings.mlflow_url)

    @contextmanager
    def inside(self, workspace: str | None) -> Iterator[None]:
        """Send calls to a workspace, or for None to that of MLFLOW_WORKSPACE.

        MLflow keeps one workspace for the whole process, so threads that want another wait for their turn.
        """
        from mlflow import set_workspace

        workspace = workspace or _USUAL_WORKSPACE
        with _turns:
            _turns.wait_for(lambda: all(other == workspace for other in _workspaces_in_use))
            set_workspace(workspace)
            _workspaces_in_use.append(workspace)
        try:
            yield
        finally:
            with _turns:
                _workspaces_in_use.pop()
                _turns.notify_all()

    def workspaces(self) -> list[str | None]:
        """Those that the credentials reach, or just None on a server that has none or will not list them."""
        from mlflow.exceptions import MlflowException

        try:
            return [workspace.name for workspace in self.client.list_workspaces()] or [None]
        except MlflowException:
            return [None]

    def version(self, name: str, number: str) -> "ModelVersion":
        """A version as it stands now, which an event may not show."""
        return self.client.get_model_version(name, number)

    def champion(self, name: str) -> str | None:
        """The number of the version that holds the alias."""
        number = self.client.get_registered_model(name).aliases.get(self.settings.mlflow_alias)
        return None if number is None else str(number)

    def recent_versions(self, seconds: float) -> Iterator["ModelVersion"]:
        """The versions of all models that are at most so old, newest first."""
        since, token = 1000 * (time.time() - seconds), None
        while True:
            page = self.client.search_model_versions(
                max_results=200, order_by=["creation_timestamp DESC"], page_token=token
            )
            yield from (version for version in page if version.creation_timestamp >= since)
            if not (token := page.token) or page[-1].creation_timestamp < since:
                return

    def set_tags(self, version: "ModelVersion", **tags: str) -> None:
        """Set booteval's tags in the order given, after the one that says whose they are."""
        for name, value in ({"judged": _address(version)} | tags).items():
            self.client.set_model_version_tag(version.name, version.version, f"{PREFIX}.{name}", value[:5000])

    def clear_tags(self, version: "ModelVersion") -> "ModelVersion":
        """The version without booteval's tags. The verdict goes first, and `judged` last."""
        ours = [key for key in version.tags if key.startswith(f"{PREFIX}.")]
        for key in sorted(ours, key=lambda key: key.endswith(".judged") - key.endswith(".verdict")):
            self.client.delete_model_version_tag(version.name, version.version, key)
        return self.version(version.name, version.version) if ours else version
