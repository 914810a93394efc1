"""The commands. Each parses its options, calls the library and chooses an exit code.

A command imports what it needs when it runs, which keeps `--help` and `pick` quick.
"""
