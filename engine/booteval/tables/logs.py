"""The layout of the tables that evaluation logs and TREC's files become. An upload keeps only the names."""

import re
from collections.abc import Collection

TOOL = "log_tool"
"""The column that marks a log."""
ITEM = ("task", "doc_id")
_ABOUT = {TOOL, *ITEM, "run", "model", "epoch", "filter", "target", "filtered_resps", "error"}
HARNESS_FILE = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.:-]*\d))?\.jsonl(?:\.\w+)?")
"""The name of a file of lm-evaluation-harness, which alone holds the task and the run."""
INSPECT_FILE = re.compile(r".+\.eval|\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d[\d+:-]*_.+_\w{22}\.json")

QRELS, RUN = ("query", "doc_id", "y_true"), ("query", "doc_id", "y_score")


def score_columns(names: Collection[str]) -> list[str]:
    """Those of a log's columns that hold scores."""
    return [
        name
        for name in names
        if name not in _ABOUT
        and not name.endswith("_hash")
        and not name.startswith(("doc.", "metadata.", "\0"))
    ]
