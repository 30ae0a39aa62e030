"""The metrics that look at every threshold of a score, as functionals of its histogram."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from booteval.arrays import Counts, Floats, Indices
from booteval.metrics.metric import Arguments
from booteval.metrics.sample import Sample
from booteval.metrics.statistics.bins import Binned
from booteval.metrics.statistics.histograms import Response, Series
from booteval.metrics.statistics.two_classes import OfTwoClasses, Smooth, in_proportion

_TINY, _ROUNDING = 1e-300, 1e-12
_REACH = 4  # standard errors
_DRAWS, _CANDIDATES = 128, 512


def _roc(mass: Floats) -> Floats:
    """`[(false, true) positive rate, cuts]`. Cut k flags the k bins with the highest scores."""
    flagged = np.pad(np.cumsum(mass[:, ::-1], axis=1), ((0, 0), (1, 0)))
    rates: Floats = flagged / flagged[:, -1:]
    return rates


class AreaUnderRoc(Smooth):
    """The area under the ROC curve."""

    def measure(self, binned: Binned, arguments: Arguments) -> tuple[float, Floats]:
        shares = binned.mass / binned.mass.sum(axis=1, keepdims=True)
        below = np.cumsum(shares, axis=1) - shares / 2
        area = float(shares[1] @ below[0])
        return area, np.array([1 - below[1], below[0]]) - area

    def bias(self, binned: Binned, arguments: Arguments) -> float:
        """A mean over pairs has none."""
        return 0.0

    def packed(self, value: Floats, negatives: Floats, positives: Floats) -> Floats:
        return np.array([value * positives * negatives, positives, negatives])


class AreaOfPairs(AreaUnderRoc):
    """For each ordered pair of classes: the area under the first one's score, on the rows of the two."""

    def n_series(self, sample: Sample) -> int:
        return sample.n_classes * (sample.n_classes - 1)

    def series(self, sample: Sample, index: int, arguments: Arguments) -> Series:
        first, other = divmod(index, sample.n_classes - 1)
        positive, score = sample.against_rest(first)
        return positive, np.where(positive | sample.members(other + (other >= first)), score, np.nan)


class PartialArea(Smooth):
    """The mean recall up to the false positive rate `max_fpr`."""

    def measure(self, binned: Binned, arguments: Arguments) -> tuple[float, Floats]:
        roc, most = _roc(binned.mass), arguments["max_fpr"]
        (fpr, tpr), shares = roc[:, :-1], np.diff(roc)
        used = np.clip((most - fpr) / (shares[0] + _TINY), 0, 1)  # of each bin, from the top
        recall, width = tpr + used * shares[1] / 2, used * shares[0]
        of_positive = np.maximum(most - roc[0, 1:], 0) + width * used / 2
        influence = np.array([used * (recall - used @ shares[1]), of_positive]) / most
        return float(width @ recall) / most, (influence - np.vecdot(influence, shares)[:, None])[:, ::-1]


class AveragePrecision(Smooth):
    """The precision at each positive row's score, averaged."""

    def measure(self, binned: Binned, arguments: Arguments) -> tuple[float, Floats]:
        """In a bin whose rows do not tie, half of the others lie above a positive row on average."""
        negative, positive = mass = binned.mass
        below = np.where(binned.low == binned.high, 0, [negative / 2, np.maximum(positive - 1, 0) / 2])
        fp, tp = np.cumsum(mass[:, ::-1], axis=1)[:, ::-1] - below
        flagged, shares = tp + fp + _TINY, positive / positive.sum()
        precision = 1 - fp / flagged
        value = float(shares @ precision)
        lost, gained = (
            np.cumsum(shares / flagged * [precision, 1 - precision], axis=1) * mass.sum(axis=1)[:, None]
        )
        return value, np.array([-lost, precision + gained - value])

    def without_negatives(self, arguments: Arguments) -> float:
        return 1.0


ReadOff = Callable[[Floats, Floats], Floats]
"""From the change in the two rates at a cut, and the weights of the two classes, to a value."""


class OperatingPoint(OfTwoClasses):
    """It is read off the ROC curve at one threshold.

    A row's influence is whether it scores above that threshold. A resample then shifts the curve there by the change
    in the two rates, and the value is read off the shifted curve, as Woodruff (1952) does for a quantile.
    """

    is_local = True

    @abstractmethod
    def locate(self, roc: Floats, sizes: Floats, arguments: Arguments) -> tuple[float, ReadOff]:
        """The cut, which may lie within a bin, and how to read the value off in a resample."""

    def _cut(self, binned: Binned, arguments: Arguments) -> float:
        return self.locate(_roc(binned.mass), binned.mass.sum(axis=1), arguments)[0]

    def influence(self, binned: Binned, arguments: Arguments) -> Floats:
        flagged = np.clip(self._cut(binned, arguments) - np.arange(len(binned.low)), 0, 1)[::-1]
        return np.array([flagged, flagged])

    def window(self, binned: Binned, room: float, arguments: Arguments) -> tuple[int, int]:
        passed = np.cumsum(binned.mass.sum(axis=0))
        centre = passed[max(len(passed) - 1 - int(self._cut(binned, arguments)), 0)]
        low, high = passed.searchsorted(centre + room / 2 * np.array([-1, 1]))
        return low, high

    def response(self, binned: Binned, weighted: bool, arguments: Arguments) -> Response:
        roc, sizes = _roc(binned.mass), binned.mass.sum(axis=1)
        cut, read_off = self.locate(roc, sizes, arguments)
        bias = self.bias(roc, sizes, int(cut))

        def respond(shift: Floats, drawn: Floats, counts: Counts) -> Floats:
            return self.packed(np.clip(read_off(shift, drawn) + in_proportion(bias, counts), 0, 1), *drawn)

        return respond

    def bias(self, roc: Floats, sizes: Floats, cut: int) -> float:
        """The mean of what reading off leaves out."""
        return 0.0


class LargestGap(OperatingPoint):
    """The Kolmogorov-Smirnov distance."""

    def locate(self, roc: Floats, sizes: Floats, arguments: Arguments) -> tuple[float, ReadOff]:
        gaps = roc[1] - roc[0]
        cut = int(np.abs(gaps).argmax())
        return cut, lambda shift, _: abs(gaps[cut]) + np.copysign(1, gaps[cut]) * (shift[1] - shift[0])

    def bias(self, roc: Floats, sizes: Floats, cut: int) -> float:
        """What a resample gains by choosing its own cut, from Brownian bridges at the cuts that could win."""
        gaps = np.abs(roc[1] - roc[0])
        near = np.flatnonzero(gaps >= gaps[cut] - _REACH * np.sqrt((1 / sizes).sum()) / 2)
        near = np.union1d(near[:: -(-len(near) // _CANDIDATES)], [cut, len(gaps) - 1])
        rates = roc[:, near]
        steps = np.sqrt(np.diff(rates, prepend=0) / sizes[:, None])
        walks = np.cumsum(steps * np.random.default_rng(0).standard_normal((_DRAWS, *rates.shape)), axis=-1)
        drawn = np.diff(rates + walks - rates * walks[..., -1:], axis=1)[:, 0]
        at_cut = np.copysign(1, roc[1, cut] - roc[0, cut]) * drawn[:, near.searchsorted(cut)]
        return float((np.abs(drawn).max(axis=1) - at_cut).mean())


class RecallAtSpecificity(OperatingPoint):
    """With the classes `swapped`, it is the specificity at a recall."""

    def __init__(self, swapped: bool = False) -> None:
        self._swapped = swapped

    def series(self, sample: Sample, index: int, arguments: Arguments) -> Series:
        positive, score = sample.against_rest(index)
        return (~positive, -score) if self._swapped else (positive, score)

    def locate(self, roc: Floats, sizes: Floats, arguments: Arguments) -> tuple[float, ReadOff]:
        allowed = 1 - arguments["recall" if self._swapped else "specificity"] + _ROUNDING

        def last_cut(shift: Floats) -> Indices:
            cuts: Indices = np.maximum(roc[0].searchsorted(allowed - shift, "right") - 1, 0)
            return cuts

        return int(last_cut(np.zeros(1))[0]), lambda shift, _: roc[1, last_cut(shift[0])] + shift[1]


class PrecisionAtRecall(OperatingPoint):
    """The best precision among the cuts that reach a recall."""

    def locate(self, roc: Floats, sizes: Floats, arguments: Arguments) -> tuple[float, ReadOff]:
        precision, cuts = sizes[1] * roc[1] / (sizes @ roc + _TINY), np.arange(roc.shape[1])
        unbeaten = precision >= np.maximum.accumulate(precision[::-1])[::-1]  # by any later cut
        best = np.minimum.accumulate(np.where(unbeaten, cuts, cuts[-1])[::-1])[::-1]

        def best_cut(shift: Floats) -> Indices:
            reaching: Indices = best.take(
                roc[1].searchsorted(arguments["recall"] - _ROUNDING - shift), mode="clip"
            )
            return reaching

        def read_off(shift: Floats, drawn: Floats) -> Floats:
            fp, tp = drawn * np.maximum(roc[:, best_cut(shift[1])] + shift, 0)
            value: Floats = tp / (tp + fp + _TINY)
            return value

        return int(best_cut(np.zeros(1))[0]), read_off

    def without_negatives(self, arguments: Arguments) -> float:
        return 1.0


class EqualErrors(OperatingPoint):
    """Of the two cuts between which the false positive and the false negative rate cross, the lower mean of both."""

    def locate(self, roc: Floats, sizes: Floats, arguments: Arguments) -> tuple[float, ReadOff]:
        flagged, errors = roc.sum(axis=0), (roc[0] + 1 - roc[1]) / 2

        def better_cut(shift: Floats) -> Indices:
            crossing = 1 - shift.sum(axis=0)
            before = np.maximum(flagged.searchsorted(crossing + _ROUNDING) - 1, 0)
            after = np.minimum(before + (flagged[before] < crossing - _ROUNDING), len(flagged) - 1)
            cuts: Indices = np.where(errors[before] <= errors[after], before, after)
            return cuts

        return int(better_cut(np.zeros((2, 1)))[0]), lambda s, _: errors[better_cut(s)] + (s[0] - s[1]) / 2

    def packed(self, value: Floats, negatives: Floats, positives: Floats) -> Floats:
        return np.array([value, np.minimum(negatives, positives)])


class RecallAtShare(OperatingPoint):
    """The recall when the top `share` of all rows is flagged, with tied rows taken in equal parts."""

    def locate(self, roc: Floats, sizes: Floats, arguments: Arguments) -> tuple[float, ReadOff]:
        share, flagged = arguments["share"], sizes @ roc / sizes.sum()
        rates = np.array([[np.interp(share, flagged, rate)] for rate in roc])

        def read_off(shift: Floats, drawn: Floats) -> Floats:
            excess = (drawn * (rates + shift)).sum(axis=0) / drawn.sum(axis=0) - share
            value: Floats = np.interp(share - excess, flagged, roc[1]) + shift[1]
            return value

        return float(np.interp(share, flagged, np.arange(len(flagged)))), read_off

    def without_negatives(self, arguments: Arguments) -> float:
        return arguments["share"]
