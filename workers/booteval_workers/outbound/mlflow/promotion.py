"""Moving a model's alias, only while it still points at the version that was beaten.

MLflow has no compare-and-set, so whoever would move an alias first puts a flag, a tag of its own, on the model.
It goes on only if it then sees no other flag. Of two that try at once, the later to set its flag sees both. This holds
among all workers and commands, whether or not they share a Redis.
"""

import random
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from booteval_workers.outbound.mlflow.registry import PREFIX, Registry

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

FLAG = f"{PREFIX}.promoting."
ABANDONED_SECONDS = 60.0
"""A flag that stays this long was left by a process that died. Its owner gives up after half that time."""
PAUSE_SECONDS = 0.5


def promote(registry: Registry, version: "ModelVersion", beaten: str) -> bool:
    """Move the alias from the version `beaten` (empty for none). False if it has moved elsewhere."""
    first_seen: dict[str, float] = {}
    while True:
        started = time.monotonic()
        with _flag(registry, version.name) as others:
            if not others:
                if (registry.champion(version.name) or "") not in (beaten, str(version.version)):
                    return False
                if time.monotonic() - started < ABANDONED_SECONDS / 2:
                    alias = registry.settings.mlflow_alias
                    registry.client.set_registered_model_alias(version.name, alias, version.version)
                    return True
        for flag in others:
            if started - first_seen.setdefault(flag, time.monotonic()) > ABANDONED_SECONDS:
                registry.client.delete_registered_model_tag(version.name, flag)
        time.sleep(random.uniform(0, PAUSE_SECONDS))


@contextmanager
def _flag(registry: Registry, model: str) -> Iterator[list[str]]:
    """Hold a new flag on the model. Gives the other flags that are there."""
    flag = FLAG + secrets.token_hex(8)
    try:
        registry.client.set_registered_model_tag(model, flag, "booteval is about to move an alias.")
        tags = registry.client.get_registered_model(model).tags
        yield [name for name in tags if name.startswith(FLAG) and name != flag]
    finally:
        with suppress(Exception):  # the next to come removes it
            registry.client.delete_registered_model_tag(model, flag)
