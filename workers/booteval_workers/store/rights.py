"""What booteval needs of the Redis user, checked before a missing right can stop a script halfway."""

import re
from contextlib import suppress
from functools import cache

import redis

from booteval_workers.runtime.settings import CannotStart
from booteval_workers.store.connection import PREFIX, SCRIPTS, Store, source

CLIENT_COMMANDS = ("BRPOP", "HGETALL", "HLEN", "HMGET", "LLEN", "PING", "ZREVRANGEBYSCORE")
GRANT = f"Grant the user of BOOTEVAL_REDIS_URL at least `~{PREFIX}* +@all -@dangerous`."


@cache
def _commands() -> list[str]:
    in_scripts = re.findall(r"\bcall\('([A-Z]+)'", "".join(map(source, SCRIPTS)))
    return sorted({*in_scripts, *CLIENT_COMMANDS})


def what_is_missing(store: Store) -> str | None:
    """The rights that are missing, and what to do. Raises while Redis is away."""
    try:
        missing = store.run("upkeep.forbidden", {"commands": _commands()})
    except redis.AuthenticationError:
        return "Redis refuses the user or the password of BOOTEVAL_REDIS_URL."
    except redis.ResponseError as error:
        if isinstance(error, redis.exceptions.NoPermissionError) or "user executing" in str(error):
            return f"Redis does not let booteval run its scripts ({error}). {GRANT}"
        raise
    return f"Redis forbids {b', '.join(missing).decode()} on the keys {PREFIX}*. {GRANT}" if missing else None


def require(store: Store) -> None:
    """Refuse to start without them. A Redis that is away is waited for, and checked when it answers."""
    with suppress(redis.RedisError):
        if text := what_is_missing(store):
            raise CannotStart(text)
