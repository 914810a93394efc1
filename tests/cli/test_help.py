"""Each command's help has examples that the command accepts, and no Python type names."""

import re
import shlex

import pytest
from typer.main import get_command

from tests.support.command import toolprobe
from toolprobe.cli.app import app
from toolprobe.cli.help import EXAMPLES

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_that_parse(name):
    shown = toolprobe(name, "--help").out
    assert not re.search(r"<(bool|str|list)", shown)
    for example in EXAMPLES[name]:
        assert f"toolprobe {example}\n" in shown
        assert COMMANDS[name].make_context(name, shlex.split(example)[1:]).params


def test_the_first_help_has_no_type_names():
    assert not re.search(r"<(bool|str|list)", toolprobe("--help").out)
