"""The pytest plug-in: options, saved failing cases, and one report for the whole run."""

from __future__ import annotations

import hashlib
import json
import os
import random
import re
import shlex
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .api import settings
from .api.errors import UsageError

# An attribute of pytest's own report of a test. xdist sends that to the controlling process.
RUNS = "assay_runs"
MOST_WARNINGS = 10


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay")
    for name, metavar, text in [
        ("time", "TIME", "how long each assay.check fuzzes, such as 2 or 5m, whatever it says"),
        ("seed", "N", "the seed of each assay.check, whatever it says. By default random"),
        ("out", "DIR", "the folder for the report of all checks. By default assay-out"),
    ]:
        group.addoption(f"--assay-{name}", metavar=metavar, help=text)
    parser.addini("assay_time", "how long an assay.check fuzzes if it names no time")
    parser.addini("assay_cases", "the folder for saved failing cases", default=".assay/cases")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Checks(config), "assay-checks")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(WholeReport(config), "assay-report")


def folder_name(test: str) -> str:
    readable = re.sub(r"\W+", "_", test.rpartition("/")[2], flags=re.ASCII)[:80]
    return f"{readable}-{hashlib.sha256(test.encode(errors='replace')).hexdigest()[:8]}"


class Checks:
    """Gives the calls of each test their settings, and collects their reports."""

    def __init__(self, config: pytest.Config) -> None:
        self.folder = config.rootpath / config.getini("assay_cases")
        worker = getattr(config, "workerinput", {})
        # One seed for the run, so that --assay-seed can repeat all of it.
        seed = worker.get("assay_seed", random.SystemRandom().getrandbits(32))
        self.defaults: dict[str, Any] = {"seed": seed}
        if config.getini("assay_time"):
            self.defaults["time"] = config.getini("assay_time")
        if worker:
            self.defaults["jobs"] = max(1, len(os.sched_getaffinity(0)) // worker["workercount"])
        given = {name: config.getoption(f"assay_{name}") for name in ("time", "seed")}
        self.overrides = {name: value for name, value in given.items() if value is not None}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["assay_seed"] = self.defaults["seed"]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        outer = settings.current
        # xdist adds @GROUP to an id, which must not lose the test its cases.
        test = re.sub(r"@[^\]]*$", "", item.nodeid)
        folder = self.folder / folder_name(test)
        settings.current = settings.Settings(
            self.defaults, self.overrides, saved_cases=folder, reports=[]
        )
        if capture := item.config.pluginmanager.getplugin("capturemanager"):
            settings.current.uncaptured = capture.global_and_fixture_disabled
        yield
        settings.current = outer

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        outcome = yield
        made, settings.current.reports = settings.current.reports, []
        test = outcome.get_result()
        # A failure that the test expects, as with pytest.raises or xfail, stays out.
        shown = [
            (each.data, names)
            for each, names in made or ()
            if each.passed or test.failed or "bench" in each.data
        ]
        if test.failed and call.excinfo is not None and call.excinfo.errisinstance(UsageError):
            shown.append((unchecked(call.excinfo.value), []))
        if shown:
            setattr(test, RUNS, json.dumps(shown))


def unchecked(error: BaseException) -> dict[str, Any]:
    """The report of a call that could not be run, which makes the whole report incomplete."""
    return {"schema_version": 1, "command": "", "started": "", "warnings": [str(error)]}


def with_test_name(data: Any, kernels: list[str], test: str) -> Any:
    """The same report, with the test's id after the name of each of these kernels."""
    if isinstance(data, list):
        return [with_test_name(each, kernels, test) for each in data]
    if not isinstance(data, dict):
        return data
    renamed = {key: with_test_name(value, kernels, test) for key, value in data.items()}
    if data.get("kernel") in kernels:
        renamed["kernel"] = f"{data['kernel']} ({test})"
    return renamed


class WholeReport:
    """Joins the reports of all tests, in the process that controls the run."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.runs: dict[str, Any] = {}
        self.lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for data, kernels in json.loads(vars(report).get(RUNS, "[]")):
            name, number = report.nodeid, 1
            while name in self.runs:
                number += 1
                name = f"{report.nodeid}, call {number}"
            self.runs[name] = with_test_name(data, kernels, name)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if not self.runs:
            return
        from .api.report import render

        invocation = self.config.invocation_params
        out = invocation.dir / Path(self.config.getoption("assay_out") or "assay-out")
        # The first run describes the machine, which one that could not be run does not.
        runs = dict(sorted(self.runs.items(), key=lambda run: (not run[1]["started"], run[0])))
        if exitstatus == pytest.ExitCode.INTERRUPTED:
            runs = {name: {**data, "interrupted": True} for name, data in runs.items()}
        try:
            rendered = render(runs, out, shlex.join(["pytest", *map(str, invocation.args)]))
        except UsageError as error:
            self.lines = [f"No report was written: {error}"]
            return
        cases = sum(data.get("fuzz", {}).get("cases", 0) for data in runs.values())
        checks = self.config.pluginmanager.getplugin("assay-checks")
        seed = {**checks.defaults, **checks.overrides}["seed"]
        # Those about definitions, such as inferred signatures, are only in the report.
        of_definitions = {each for data in runs.values() for each in data["warnings"]}
        warnings = [each for each in rendered.warnings if each not in of_definitions]
        self.lines = [f"Warning: {each}" for each in warnings[:MOST_WARNINGS]]
        self.lines.append(
            f"{cases:,} cases with --assay-seed={seed}. Report: {out / 'report.html'}"
        )

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.lines:
            terminalreporter.section("assay")
        for line in self.lines:
            terminalreporter.write_line(line)
