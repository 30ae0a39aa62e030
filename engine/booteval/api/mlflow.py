"""Logging a model's predictions in MLflow, where the registry's gate finds them."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from booteval.api.arguments import call
from booteval.api.signatures import takes
from booteval.errors import InputError, quote, quote_all
from booteval.jobs import kinds
from booteval.limits import Limits
from booteval.schema.predictions import PredictionsRequest
from booteval.tables.sources import read_source
from booteval.tables.table import INLINE

if TYPE_CHECKING:
    from booteval.api.keywords import PredictionsKeywords

NOT_IN_A_SPEC = ("data", "dataset", "models", "baseline", "webhook")


@takes(PredictionsRequest)
def log_predictions(model: Any, data: Any = None, **fields: "Unpack[PredictionsKeywords]") -> None:
    """Store a model's predictions on a test set with that logged model. No run needs to be active.

    `model` is what `log_model` returned, a `LoggedModel`, its id or its `models:/m-…` address. `data` and
    the keywords are those of `evaluate`, less `dataset`, `models`, `baseline` and `webhook`:

        log_predictions(info, y_true=y_test, y_score=risk, metrics=["roc_auc"])
    """
    from mlflow import MlflowClient

    named = model if isinstance(model, str) else getattr(model, "model_id", None)
    if not (match := re.fullmatch(r"(?:models:/)?(m-\w+)", named or "")):
        detail = (
            f"model is {quote(named or type(model).__name__)}. Pass what log_model returned, or its model_id."
        )
        raise InputError("invalid_request", detail)
    refuse_stray_fields(fields)
    request, sources = call("predictions", data, fields)
    tables = {key: read_source(source, Limits()) for key, source in sources.items()}
    alone = [rule for rule in request.gate if not rule.versus_baseline]
    kinds.plan(request.model_copy(update={"gate": alone}), tables, Limits())
    with tempfile.TemporaryDirectory(prefix="booteval-") as folder:
        predictions, spec = Path(folder, "predictions.parquet"), Path(folder, "spec.json")
        tables[INLINE].frame.write_parquet(predictions)
        spec.write_text(request.model_dump_json(exclude_unset=True), encoding="utf-8")
        for path in (predictions, spec):
            MlflowClient().log_model_artifact(match[1], str(path), "booteval")


def refuse_stray_fields(spec: Mapping[str, Any]) -> None:
    """The gate supplies the data and the model to beat."""
    if stray := [field for field in NOT_IN_A_SPEC if field in spec]:
        detail = f"A spec describes one model's file, so it takes no {quote_all(stray)}."
        raise InputError("invalid_request", detail)
