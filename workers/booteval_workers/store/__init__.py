"""Jobs and datasets in Redis. Every change is one call of a Lua script, so none is ever half made."""
