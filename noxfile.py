"""Checks and benchmarks. They run in the pinned environment: ./run nox -s tests"""

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["tests", "lint"]


@nox.session
def tests(session: nox.Session) -> None:
    """Run the test suite. It needs no network."""
    side_by_side = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
    options = [*side_by_side, "--ignore=tests/benchmarks", *session.posargs]
    # Waiting threads must not spin on a core that another test needs.
    session.run("python", "-m", "pytest", *options, env={"OMP_WAIT_POLICY": "PASSIVE"})


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def benchmarks(session: nox.Session) -> None:
    """Time samebits beside Trainer: briefly, or in full with `-- --data FOLDER`."""
    table = ["--benchmark-columns=mean", "--benchmark-time-unit=s", "--benchmark-name=short"]
    session.run("python", "-m", "pytest", "tests/benchmarks", *table, *session.posargs)
