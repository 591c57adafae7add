import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from spn.cli import main
from tests.shared_data import DATA


@pytest.fixture(scope="session")
def data():
    """The folder of public models and tables, which is not part of the project."""
    if not DATA.is_dir():
        reason = f"{DATA} is missing; set PADD_DATA to the folder of public models and tables"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)
    return DATA


@pytest.fixture(scope="session")
def docs():
    return Path(__file__).parents[1] / "docs"


@pytest.fixture
def run():
    """Run `spn` in this process. The result has exit_code, stdout and stderr; a traceback fails the test."""
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
