from pathlib import Path

import pytest

from tests.support.routes import blocked, hostile
from toolprobe.demo.routes import Endpoint, declines_edits

ODD_MODEL = "=odd|<b>model</b>"


@pytest.fixture
def stored(lab):
    """A run with a pass, a hostile failure, an inconclusive route and an informational failure."""
    odd = Endpoint(ODD_MODEL, "odd", price=0.1)
    return lab(odd, good=None, hostile=hostile, blocked=blocked, shy=declines_edits).run().json


@pytest.fixture
def partial(stored):
    (journal,) = Path("results/runs").glob("*/run.jsonl")
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:4]))
