"""The store and Celery reach the same Redis by any URL that the settings accept."""

import re
from urllib.parse import urlsplit

import pytest
import redis
from pydantic import ValidationError

from booteval_service.watcher import Watcher
from booteval_workers.broker.application import celery_app
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import rights
from booteval_workers.store.connection import Store
from harness import redis_server
from manifests import ROOT


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("url")
    # Redis 6.2 gives a new user every channel, as this option does.
    options = ["--unixsocket", folder / "s", "--acl-pubsub-default", "allchannels"]
    with redis_server(folder, *options, "--user", "ann", "on", ">p@/;%s", "~*", "+@all") as running:
        yield {"port": urlsplit(running.url).port, "socket": folder / "s"}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://127.0.0.1:{port}/2?health_check_interval=30&socket_timeout=4.5", {"db": "2"}),
        ("redis://127.0.0.1:{port}?db=3&client_name=eval&retry_on_timeout=true", {"db": "3", "name": "eval"}),
        ("redis://127.0.0.1:{port}/1?db=4&protocol=2&socket_keepalive=false", {"db": "4"}),
        ("redis://ann:p%40%2F%3B%25s@127.0.0.1:{port}/0?socket_connect_timeout=2", {"user": "ann"}),
        ("redis://127.0.0.1:{port}?username=ann&password=p%40%2F%3B%25s", {"user": "ann"}),
        ("unix://{socket}?db=5&client_name=eval&socket_timeout=3", {"db": "5", "name": "eval"}),
        ("unix://{socket}?username=ann&password=p%40%2F%3B%25s", {"db": "0", "user": "ann"}),
    ],
)
def test_options_hold_for_the_store_and_for_celery(server, url, expected):
    settings = Settings(redis_url=url.format(**server))
    with celery_app(settings).connection() as connection, Store(settings).redis as store:
        for client in (store, connection.default_channel.client):
            info = client.client_info()
            assert {name: str(info[name]) for name in expected} == expected


@pytest.mark.parametrize(
    "rest", [":1?decode_responses=true", ":1?socket_timeout=soon", ":1?ssl_ca_certs=ca.pem", ":port"]
)
def test_a_url_that_could_not_work_is_refused_without_its_password(rest):
    with pytest.raises(ValidationError, match="health_check_interval") as caught:
        Settings(redis_url=f"redis://:hush@127.0.0.1{rest}")
    assert "hush" not in str(caught.value)


def test_the_documented_user_can_be_made_where_users_start_with_every_channel(server):
    line = re.search(r"ACL SETUSER .*", (ROOT / "docs" / "operations.md").read_text())[0]
    with redis.Redis("127.0.0.1", server["port"]) as admin:
        admin.execute_command(*line.split())
    store = Store(Settings(redis_url=f"redis://booteval:PASSWORD@127.0.0.1:{server['port']}"))
    with store.redis:
        assert rights.what_is_missing(store) is None


@pytest.mark.parametrize(("query", "seconds"), [("", 5), ("?socket_timeout=2", 2)])
def test_no_client_leaves_its_timeout_to_the_release_of_redis_py(query, seconds):
    settings = Settings(redis_url=f"unix:///nowhere{query}")
    for client in (Store(settings).redis, Watcher(settings)._redis):
        assert client.connection_pool.connection_kwargs["socket_timeout"] == seconds
