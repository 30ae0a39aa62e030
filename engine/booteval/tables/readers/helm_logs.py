"""HELM's `per_instance_stats.json`: a row for each instance, perturbation and trial."""

import re
from typing import Any

from booteval.tables.readers.log_rows import Rows, score_name

_MODEL = re.compile(r",?model(?:_deployment)?=([^,]*)")


def _perturbation(description: dict[str, Any] | None) -> str:
    """Its name and settings. HELM averages over the seeds of one perturbation, so they are left out."""
    if not description:
        return "none"
    settings = (
        f"{k}={v}" for k, v in description.items() if k not in ("name", "seed", "robustness", "fairness")
    )
    return " ".join([description["name"], *(each for each in settings if each != "computed_on=perturbed")])


def helm_rows(entries: Any, folder_name: str) -> Rows | None:
    """Of a JSON document, if HELM wrote it. Each metric writes its own entry for an instance, so entries are merged."""
    first = entries[0] if isinstance(entries, list) and entries else None
    if not (isinstance(first, dict) and {"instance_id", "train_trial_index", "stats"} <= first.keys()):
        return None
    about = {}
    if model := _MODEL.search(folder_name):
        about = {"task": _MODEL.sub("", folder_name).rstrip(":"), "model": model[1], "run": model[1]}
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for entry in entries:
        changed = entry.get("perturbation")
        item = {"doc_id": entry["instance_id"], "epoch": entry["train_trial_index"] + 1}
        item["perturbation"] = _perturbation(changed)
        row = rows.setdefault((*item.values(), changed and changed.get("seed")), about | item)
        for stat in entry["stats"]:
            name = stat["name"]
            row["split"] = name.get("split") or row.get("split")
            row |= {"metadata.sub_split": name["sub_split"]} if name.get("sub_split") else {}
            row[score_name(name["name"])] = stat.get("mean")
    return rows.values()
