"""The metrics: one file per family, and one registry."""

from booteval.metrics.metric import Metric
from booteval.metrics.registry import REGISTRY, catalogue
from booteval.metrics.sample import Sample
from booteval.metrics.scorer import Scorer

__all__ = ["REGISTRY", "Metric", "Sample", "Scorer", "catalogue"]
