"""Groups, and how a metric differs in them, in words."""

from booteval.digits import figures
from booteval.schema.request import Wanted, Where


def where_in_words(where: Where) -> str:
    """Such as `carrier DL and age from 60`."""
    return " and ".join(f"{column} {_wanted(wanted)}" for column, wanted in where.items())


def _wanted(wanted: Wanted) -> str:
    if not isinstance(wanted, dict):
        return (
            "missing" if wanted is None else str(wanted).lower() if isinstance(wanted, bool) else str(wanted)
        )
    ends = {name: end if isinstance(end, str) else f"{end:.15g}" for name, end in wanted.items()}
    return " to ".join(f"{name} {end}" for name, end in ends.items())


def change_in_words(
    model: str, baseline: str | None, metric: str, difference: float, low: float | None, high: float | None
) -> str:
    """Such as `accuracy of 'new' fell 0.180 (0.110 to 0.250)`. Without a baseline, it is against the other rows."""
    subject = metric + f" of {model!r}" * (model != "model")
    if difference < 0:
        low, high = (None if limit is None else -limit for limit in (high, low))
    size = figures(abs(difference), low, high)
    if baseline:
        return f"{subject} {'fell' if difference < 0 else 'rose'} {size}"
    return f"{subject} is {size} {'lower' if difference < 0 else 'higher'} than on the other rows"
