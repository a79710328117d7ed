"""The demo traces' raw events, for expected values that owe nothing to the product."""

import gzip
import json
import re

import pytest

from tests.support.samples import DEMO

MICROSECONDS = {"ns": 1e-3, "µs": 1, "ms": 1e3, "s": 1e6}


def events(run, category):
    """The events of this category in the run's first trace."""
    trace = json.loads(gzip.decompress(min((DEMO / run).glob("*.json.gz")).read_bytes()))
    return [event for event in trace["traceEvents"] if event.get("cat") == category]


def shown_time(text):
    """A time in the page, in microseconds, to compare within its three digits."""
    number, unit = re.fullmatch(r"([\d.,]+) (\w+)", text).groups()
    return pytest.approx(float(number.replace(",", "")) * MICROSECONDS[unit], rel=0.005)
