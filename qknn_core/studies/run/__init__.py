"""Measure a study: its cells, their means, and the tests against the baseline."""
