"""What the scores in evaluation logs mean: which way each is better, and how its tool sums it up."""

import re
from typing import Any

from booteval.schema.request import MetricSpec

USUAL_SCORES = {"promptfoo": "success", "deepeval": "success", "helm": "exact_match"}
"""By tool, the score to report where a log has several."""
HELM_BOOKKEEPING = re.compile(
    r"num_\w+|finish_reason_\w+|(training|inference)_\w+|prompt_truncated|batch_size|logprob|max_prob"
    r"|(quasi_)?(prefix_)?exact_match(@\d+)?"
)
"""What HELM logs for any task. Where it logs more, that is the task's own score, and `exact_match` is not."""

_HIGHER = re.compile(
    r"acc(_norm|_bytes|_mutual_info)?|(partial_|anywhere_|relaxed_)?accuracy|(prompt|inst)_level_(strict|loose)_acc"
    r"|(quasi_)?(prefix_)?exact_match(@\d+|_original)?|em|exact|(qa_|flexible_)?f1(_score)?|fscore|precision|recall|mrr"
    r"|(bleu|rouge_?[12l](sum)?)(_acc|_max|_diff|_avg|_[14])?|rouge_score|chrf|bleurt|bert_?score(_f1)?"
    r"|pass(_at_|@)(\d+|k)|r@\d+|math_verify|eqbench|percent_parseable|json_validity|schema_compliance"
    r"|match|includes|pattern|answer|choice|math|model_graded_(qa|fact)"  # Inspect's own scorers
    r"|success|resolved|correct"
)
_LOWER = re.compile(
    r"pct_(stereotype|invalid|(fe)?male_preferred)|likelihood_diff|difference_male_female|brier_score"
    r"|perspective_api_toxicity_score|[wcm]er(_score)?|toxic_frac|cost|latency_ms|inference_runtime"
)


def direction_of(tool: str, score: str) -> str | None:
    """`higher` or `lower`, for the scores that the tools define. A user's own score has no known direction."""
    if _HIGHER.fullmatch(score.lower()) or (tool, score) == ("promptfoo", "score"):
        return "higher"
    return "lower" if _LOWER.fullmatch(score.lower()) else None


def from_parts(score: str, parts: list[str]) -> tuple[MetricSpec, dict[str, Any]]:
    """For a score that lm-evaluation-harness works out from `parts`: its metric, and the fields that feed it."""
    if score == "perplexity":  # which it logs as a log-likelihood
        return MetricSpec(name=score), {"value": score}
    if parts == ["true", "predicted"]:
        spec = {"name": "chrf", "word_order": 2} if score == "chrf++" else {"name": score}
        return MetricSpec.model_validate(spec), {"y_true": f"{score}.true", "y_pred": f"{score}.predicted"}
    ratio = f"sum({parts[0]}) / sum({parts[1]})"
    if parts[0] == "followed":
        metric = MetricSpec(name=score, formula=ratio, better="higher", range=[0, 1])
    elif score == "bits_per_byte":
        metric = MetricSpec(name=score, formula=f"-{ratio} / log(2)", better="lower", range=[0, None])
    else:
        metric = MetricSpec(name=score, formula=f"exp(-{ratio})", better="lower", range=[1, None])
    return metric, {"columns": {part: f"{score}.{part}" for part in parts}}
