"""Refuses every connection and name lookup that would leave this machine."""

import sys

_LOCAL = ("localhost", "::1", "", None)


class OutsideAddressError(BaseException):
    """Not an Exception, so that no error handling under test can swallow it."""


def check(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host not in _LOCAL and not host.startswith("127."):
        raise OutsideAddressError(host)


def install():
    sys.addaudithook(check)
