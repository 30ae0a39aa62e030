"""What each command that runs a part of the service does first. Importing this loads no library."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from booteval_workers.runtime.settings import Settings

# Read when the libraries load. Parallelism comes from processes, and idle threads would spin against them.
ONE_THREAD = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "POLARS_MAX_THREADS",
)


@contextmanager
def configured(outside_redis: bool = False, **options: object) -> Iterator["Settings"]:
    """The settings, with the options that were given; a fault in them ends the command with its message."""
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from booteval_workers.runtime.settings import CannotStart, Settings

    try:
        try:
            settings = Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
        except ValidationError as error:
            fault = error.errors()[0]
            named = "".join(f"BOOTEVAL_{str(name).upper()}: " for name in fault["loc"][:1])
            raise CannotStart(named + fault["msg"].removeprefix("Value error, ")) from None
        except SettingsError:  # only this setting is parsed as JSON
            raise CannotStart("BOOTEVAL_MLFLOW_GATE takes a JSON list of rules.") from None
        if outside_redis and not settings.redis_url.get_secret_value():
            raise CannotStart(
                "Set BOOTEVAL_REDIS_URL, or run `booteval serve`, which starts a Redis of its own."
            )
        yield settings
    except CannotStart as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
