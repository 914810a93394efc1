"""Behaviours that several tests give their simulated routes."""

from tests.support.command import KEY
from toolprobe.demo.turn import Answer, refuse

HOSTILE = (
    "=SUM(A1) </script><script>document.title='hacked'</script>"
    "<img src=//outside.invalid/x onerror=alert(1)> | `a` [link](http://outside.invalid)"
    f" \x1b]0;title\x07 \x00 \ud800 ]]> \n# Heading {KEY}"
)


def hostile(turn):
    return Answer(HOSTILE, stop="end")


def blocked(turn):
    """Inconclusive at once, with no retry."""
    return refuse(404, "No endpoints found matching your data policy.")


class Switch:
    """A behaviour that a test changes between runs. With `now` None, it behaves well."""

    def __init__(self, now=None):
        self.now = now

    def __call__(self, turn):
        return self.now and self.now(turn)


def first(times, behaviour):
    """Misbehaves on this many requests, and then no more."""
    left = iter(range(times))
    return lambda turn: None if next(left, None) is None else behaviour(turn)
