from pathlib import Path

import pytest

REPORT = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with the data sets of docs/benchmarks.md")


@pytest.fixture
def data(request):
    if (folder := request.config.getoption("--data")) is None:
        pytest.skip("needs --data; see docs/benchmarks.md")
    return folder.resolve()


@pytest.fixture
def report(request):
    """Keep a line for the summary."""
    return request.config.stash.setdefault(REPORT, []).append


def pytest_terminal_summary(terminalreporter, config):
    if lines := config.stash.get(REPORT, []):
        terminalreporter.section("figures")
        terminalreporter.write_line("\n".join(lines))
