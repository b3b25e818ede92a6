import logging
import os
import sys
from pathlib import Path

import pytest

import samebits  # noqa: F401  It must come before torch's first product.
from samebits.cli import main
from tests import tiny
from tests.warm import serving, warm_stages

os.environ["DVC_NO_ANALYTICS"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
for role in ("AUTHOR", "COMMITTER"):
    os.environ[f"GIT_{role}_NAME"] = "Test"
    os.environ[f"GIT_{role}_EMAIL"] = "test@example.com"


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Make (once) a small random model of some architecture, and return its folder."""
    made = {}

    def folder(architecture="bert", **config):
        key = (architecture, str(config))
        if key not in made:
            made[key] = tiny.save_model(tmp_path_factory.mktemp("model"), architecture, **config)
        return made[key]

    return folder


@pytest.fixture(scope="session")
def warm_commands():
    with serving() as folder:
        yield folder


@pytest.fixture
def warm(warm_commands):
    with warm_stages(warm_commands):
        yield


@pytest.fixture
def project(tmp_path, monkeypatch, tiny_model):
    """An empty working folder, in which stages run inside the test's own process."""
    monkeypatch.chdir(tmp_path)
    return tiny.Project(tiny_model())


@pytest.fixture
def versioned(project):
    """The same, as a git and DVC project."""
    return tiny.Versioned(project.model)


@pytest.fixture
def cli(capfd):
    """Run a command in this process, check its exit code, and return its JSON or all its output."""

    def run(*arguments, code=0):
        capfd.readouterr()
        found = main([str(word) for word in arguments])
        printed = capfd.readouterr()
        logging.getLogger("samebits").handlers.clear()
        assert found == code, printed
        return printed.out if printed.out.startswith("{") else printed.err + printed.out

    return run
