"""The simulated service behind `--demo`, which is also the tests' fake.

It shares no wire code with the rest of toolprobe, so a mistake there is not mirrored here.
"""
