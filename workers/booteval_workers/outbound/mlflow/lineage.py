"""Which model a version stands for, and which runs speak of that model alone."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from booteval.errors import InputError, quote
from booteval_workers.outbound.mlflow.registry import PREFIX, Registry, is_gone

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel, Run
    from mlflow.entities.model_registry import ModelVersion
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

_MODEL_ID = re.compile(r"(?<=/)m-[0-9a-f]{32}(?=/|$)")


class Lineage:
    """A version's model is a logged model or, as before MLflow 3, a folder of a run's artifacts."""

    def __init__(self, registry: Registry, version: "ModelVersion") -> None:
        self.registry, self.version, self._client = registry, version, registry.client

    @cached_property
    def identity(self) -> str:
        """The logged model's id, or else the path of the model within its run."""
        return self._identity_of(self.version)

    @cached_property
    def model(self) -> "LoggedModel | None":
        """The logged model, if the version has one."""
        if not _MODEL_ID.search(f"/{self.identity}"):
            return None
        try:
            return self._client.get_logged_model(self.identity)
        except Exception as error:
            if not is_gone(error):
                raise
            detail = f"The logged model of version {self.version.version}, {self.identity}, was deleted."
            raise InputError("model_deleted", detail) from None

    @cached_property
    def run_id(self) -> str | None:
        """The id of the run that the version comes from, which may be gone."""
        return self.version.run_id or (self.model and self.model.source_run_id) or None

    @cached_property
    def run(self) -> "Run | None":
        """The run that the version comes from, unless it has none or that was purged."""
        return self._find_run(self.run_id) if self.run_id else None

    def runs(self) -> list["Run"]:
        """The version's run, and then those that logged a metric for its model, the newest first."""
        linked = {metric.run_id for metric in (self.model and self.model.metrics) or ()} - {self.run_id}
        others = filter(None, map(self._find_run, filter(None, linked)))
        return [*filter(None, [self.run]), *sorted(others, key=lambda run: -run.info.start_time)]

    def other_models(self, run: "Run") -> set[str]:
        """The models besides ours that a run made or, if it made none, that it evaluated."""
        run_id, experiment = run.info.run_id, run.info.experiment_id
        models = {model.model_id for model in self._logged_models(experiment, f"source_run_id = '{run_id}'")}
        models |= {output.model_id for output in (run.outputs.model_outputs if run.outputs else ())}
        artifacts = self.artifacts(run)
        for folder in artifacts.list_artifacts():
            inside = artifacts.list_artifacts(folder.path) if folder.is_dir and folder.path != PREFIX else ()
            models |= {folder.path for file in inside if file.path.endswith("/MLmodel")}
        models |= set(map(self._identity_of, self._client.search_model_versions(f"run_id = '{run_id}'")))
        if not models:
            models = {each.model_id for each in (run.inputs.model_inputs if run.inputs else ())}
            experiments = {experiment, self.model.experiment_id} if self.model else {experiment}
            for model in (model for each in experiments for model in self._logged_models(each)):
                models |= {model.model_id for metric in model.metrics or () if metric.run_id == run_id}
        return models - {self.identity}

    def artifacts(self, holder: "Run | LoggedModel") -> "ArtifactRepository":
        """The store of a run's or a logged model's files."""
        from mlflow.entities import Run
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        place = holder.info.artifact_uri if isinstance(holder, Run) else holder.artifact_location
        require_same_server(place, self.registry.settings.mlflow_url)
        return get_artifact_repository(place, self.registry.settings.mlflow_url)

    def _identity_of(self, version: "ModelVersion") -> str:
        """MLflow resolves a copy's source once, when it is made, so this outlives the original."""
        place = self._client.get_model_version_download_uri(version.name, version.version).rstrip("/")
        if match := _MODEL_ID.search(place):
            return str(match[0])
        path = str(re.sub(rf"^.*?/{version.run_id}(/artifacts)?(/|$)", "", place))
        if place.startswith("runs:") and (run := version.run_id and self._find_run(version.run_id)):
            made = self._logged_models(run.info.experiment_id, f"source_run_id = '{version.run_id}'")
            named = [model.model_id for model in made if model.name == path]
            return named[0] if len(named) == 1 else path
        return path

    def _logged_models(self, experiment: str, where: str | None = None) -> Iterator["LoggedModel"]:
        token: Any = None
        while True:
            page = self._client.search_logged_models([experiment], where, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _find_run(self, run_id: str) -> "Run | None":
        try:
            return self._client.get_run(run_id)
        except Exception as error:
            if is_gone(error):
                return None
            raise


def is_active(run: "Run") -> bool:
    """False for a run that was deleted, and not yet purged."""
    return bool(run.info.lifecycle_stage == "active")


def require_same_server(artifacts: str, server: str) -> None:
    """Older servers let anyone place artifacts on another host, which would get the credentials."""
    place = urlsplit(artifacts)
    is_server = place.scheme in ("http", "https", "mlflow-artifacts", "ftp", "sftp")
    if is_server and place.netloc not in ("", urlsplit(server).netloc):
        raise InputError(
            "invalid_artifacts", f"The artifacts are on another server, {quote(place.hostname)}."
        )
