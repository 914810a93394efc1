"""Tests of `toolprobe explain`."""
