"""The order in which a sweep's routes start."""

import json

import pytest


@pytest.mark.parametrize(("concurrency", "started"), [(4, 5), (1, 1)])
def test_a_last_route_shares_the_slots_unless_there_is_only_one(lab, concurrency, started):
    server = lab(latency=0.02, **dict.fromkeys("abcde"))
    assert server.run("--concurrency", concurrency).code == 0
    tags = [json.loads(seen.data)["provider"]["only"][0] for seen in server.seen if seen.data]
    rounds = tags.count("a")
    assert len(set(tags[: rounds * concurrency // 2 + 1])) == started
