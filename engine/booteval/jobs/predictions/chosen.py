"""What a job with `select` chose, with scores that allow for the choice."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from booteval.arrays import Floats
from booteval.errors import InputError
from booteval.intervals.after_choice import after_choice
from booteval.intervals.interval import Interval, finite
from booteval.jobs.conclusions import Contrast
from booteval.jobs.predictions.inference import Inferences
from booteval.jobs.predictions.selector import Selector
from booteval.schema.selection import Candidate, ChosenScore, Selection

_LISTED_THRESHOLDS = 20


class Chosen:
    """The `Scoreboard` that the gate judges: the chosen model, and the baseline if one is named."""

    def __init__(self, inferences: Inferences, selector: Selector, drawn: Mapping[str, Floats]) -> None:
        self._inferences, self._selector, self._drawn = inferences, selector, drawn
        apparent = np.array(
            [[inferences.at(model, selector.metric, 0).evidence.estimate] for model in inferences.models]
        )
        if np.isnan(apparent[selector.candidates]).all():
            metric = inferences.metrics[selector.metric]
            detail = f"Nothing can be chosen: {metric.key} has no value, since {metric.undefined_since}."
            raise InputError("invalid_selection", detail, "/select/metric")
        self.model = inferences.models[selector.best(selector.sign * apparent)[0]]
        self.models = list(dict.fromkeys([self.model, inferences.request.baseline or self.model]))
        self.metrics, self.parts = inferences.metrics, inferences.parts

    def decisive(self, model: str, metric: int, part: int) -> Interval:
        subset = self._inferences.shown[part]
        naive = self._inferences.at(model, metric, subset).as_given
        return after_choice(
            naive, self._drawn["left_out"][0, metric, subset], self.metrics[metric].scale.direction
        )

    def contrast(self, model: str, baseline: str, metric: int, part: int) -> Contrast:
        ours, theirs = self._drawn["left_out"][:, metric, self._inferences.shown[part]]
        naive = self._inferences.as_given(model, baseline, metric, part).interval
        return Contrast(after_choice(naive, ours - theirs, self.metrics[metric].scale.direction))

    def resampled(self, metric: int) -> Floats:
        return self._drawn["left_out"][:, metric, 0]

    def selection(self) -> Selection:
        """The result's field."""
        inferences, tuned, names = self._inferences, self._selector.tuned, self._inferences.models
        chosen = [names[int(index)] for index in self._drawn["chosen"]]
        times = Counter(
            zip(chosen, self._drawn["cut"].tolist() if tuned else [None] * len(chosen), strict=True)
        )
        if not tuned:
            times.update({(names[index], None): 0 for index in self._selector.candidates})
        whole = [
            i for i, metric in enumerate(self.metrics) if metric.label is None and i != self._selector.metric
        ]
        return Selection(
            **vars(self._score(self._selector.metric)),
            model=self.model,
            threshold=inferences.data.thresholds[inferences.data.runs[self.model][0]] if tuned else None,
            candidates=[
                Candidate(model=model, threshold=threshold, share=count / len(chosen))
                for (model, threshold), count in times.most_common(_LISTED_THRESHOLDS if tuned else None)
            ],
            others=list(map(self._score, whole)),
        )

    def _score(self, metric: int) -> ChosenScore:
        interval = self.decisive(self.model, metric, 0)
        low, high = interval.at(self._inferences.alpha)
        return ChosenScore(
            metric=self.metrics[metric].key,
            apparent=finite(self._inferences.at(self.model, metric, 0).evidence.estimate),
            estimate=finite(interval.estimate),
            low=finite(low),
            high=finite(high),
        )
