import zlib

import pytest


@pytest.fixture(autouse=True)
def the_ways_of_large_tasks(request, monkeypatch):
    """Tasks as small as these would never reach the search, or halve their tests. So half of them are made to."""
    if "sharing" not in request.node.nodeid and zlib.crc32(request.node.name.encode()) % 2:
        monkeypatch.setattr("spn.editing.searching._try_all", lambda *_: None)
        monkeypatch.setattr("spn.editing.cases._MANY_TESTS", 1)
