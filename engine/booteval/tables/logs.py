"""The layout of the tables that other tools' files become. An upload keeps only the columns' names."""

import re
from collections.abc import Collection

TOOL = "log_tool"
"""The column that marks an evaluation log, and names the tool that wrote it."""
ITEM = ("task", "doc_id")
_NO_SCORES = {
    *(TOOL, *ITEM, "run", "model", "epoch", "filter", "target", "filtered_resps", "error"),
    *("provider", "prompt", "split", "perturbation", "submitted"),
}
HARNESS_FILE = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.:-]*\d))?\.jsonl(?:\.\w+)?")
"""The name of a file of lm-evaluation-harness, which alone holds the task and the run."""
HELM_FILE = "per_instance_stats.json"
"""Its folder's name alone holds the task and the run."""
LOG_FILE = re.compile(
    rf".+\.eval|\d{{4}}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d[\d+:-]*_.+_\w{{22}}\.json|{re.escape(HELM_FILE)}"
)
"""The names of Inspect's and HELM's logs, beside which a folder holds other JSON."""

QUERY_AND_DOCUMENT = ("query", "doc_id")
"""The ids in relevance judgments and runs."""
TAG = r"O|([BIESLUMW])(?:[-_](.+))?"
"""A token's tag: its place in an entity, and the entity's type."""


def score_columns(names: Collection[str]) -> list[str]:
    """Those of a log's columns that hold scores."""
    return [
        name
        for name in names
        if name not in _NO_SCORES
        and not name.endswith("_hash")
        and not name.startswith(("doc.", "metadata.", "vars.", "\0"))
    ]
