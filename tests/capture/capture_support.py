"""Captures in this process."""

import re
import sys

import pytest
from support import ROOT

sys.path.insert(0, str(ROOT / "python"))

from assay.capturing import capture


def captured(op, work, model=None, warning=None, **keywords):
    """The suite of `work()`. The tests make any other warning an error."""
    if warning is not None:
        with pytest.warns(UserWarning, match=re.escape(warning)):
            return captured(op, work, model, **keywords)
    with capture(op, model, **keywords) as suite:
        work()
    return suite


def layouts(suite):
    """Its cases without their values."""
    return [re.sub(r":\S+", "", row.case) for row in suite.rows]


STRICT = pytest.mark.filterwarnings("error::UserWarning")
