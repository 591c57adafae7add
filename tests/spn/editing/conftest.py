import zlib

import pytest


@pytest.fixture(autouse=True)
def either_way_to_the_best_states(request, monkeypatch):
    """Rows as small as these would never reach the search, so half of the tests send them there."""
    if "sharing" not in request.node.nodeid and zlib.crc32(request.node.name.encode()) % 2:
        monkeypatch.setattr("spn.editing.searching._try_all", lambda *_: None)
