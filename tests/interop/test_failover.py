"""Three instances keep selling through a failover to a synchronous standby, and through one of them freezing."""

import contextlib
import pathlib
import signal
import time

import pytest
from conftest import cluster_command, postgres_tool
from helpers import eventually
from test_failures import assert_books_agree, under_load
from test_instances import cluster, environment, shops, tables  # noqa: F401

HOLDING_THE_LOCK = """SELECT pid || ' ' || xact_start FROM pg_stat_activity
    WHERE state = 'idle in transaction' AND backend_xid IS NOT NULL AND state_change < now() - interval '0.3 s'"""


def url_of(folder):
    return (folder / "url").read_text().strip()


@pytest.fixture
def standby(cluster):  # noqa: F811
    folder = pathlib.Path(cluster_command("standby", cluster))
    state = "SELECT sync_state FROM pg_stat_replication"
    eventually(lambda: postgres_tool("psql", url_of(cluster), "-qAtc", state).strip() == "sync")
    yield folder
    cluster_command("remove", folder)


@pytest.fixture
def url(cluster, standby):  # noqa: F811
    hosts = ",".join(url_of(folder).split("@")[1].split("/")[0] for folder in (cluster, standby))
    return f"postgres://counterfoil@{hosts}/postgres?target_session_attrs=read-write"


def sells(shop, token):
    with contextlib.suppress(KeyError):
        return shop.checkout(shop.anonymous_search(airlines=["IB"]), token)["code"] == "ok"


def test_three_instances_sell_through_a_failover_and_a_freeze(shops, stripe, cluster, standby):  # noqa: F811
    first, second, third = shops
    token = first.token()

    def let_some_through():
        before = len(stripe.posts)
        eventually(lambda: len(stripe.posts) > before + 20)

    def freezes_holding_the_lock():
        third.server.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        if first.sql(HOLDING_THE_LOCK):
            return True
        third.server.send_signal(signal.SIGCONT)
        return False

    stripe.delay = 0.02
    with under_load(shops, token) as receipts:
        let_some_through()
        cluster_command("crash", cluster)
        cluster_command("promote", standby)
        for shop in shops:
            eventually(lambda shop=shop: sells(shop, token))
        let_some_through()

        # Slow commits lengthen each instance's turn with the lock, so that a freeze soon lands inside one.
        first.sql("CREATE RULE slow AS ON UPDATE TO head DO ALSO SELECT pg_sleep(0.02)")
        eventually(freezes_holding_the_lock)
        try:
            for shop in (first, second):
                eventually(lambda shop=shop: sells(shop, token))
            first.sql("DROP RULE slow ON head")
        finally:
            third.server.send_signal(signal.SIGCONT)
        eventually(lambda: sells(third, token))
        let_some_through()
    assert_books_agree(first, stripe, receipts)
    assert all(shop.health()["status"] == "ok" for shop in shops)
