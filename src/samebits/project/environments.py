"""Give a checkout the libraries that its requirements.lock pins."""

import logging
import os
import site
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

from samebits.errors import UserError
from samebits.project.pins import LOCK, Pins

log = logging.getLogger(__name__)


def pinned_python(checkout: Path) -> tuple[Path, dict[str, str]]:
    """Return an interpreter that meets the pins, and the variables to run it with."""
    pins = Pins(checkout)
    if not (unmet := pins.unmet()):
        return present_python()
    more = f", and {len(unmet) - 5} more" if len(unmet) > 5 else ""
    log.info(f"Building its environment, which has {', '.join(unmet[:5])}{more}.")
    home = checkout / ".venv"
    venv.create(home, with_pip=not find_spec("pip"), symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    # The present libraries show through, so that pip installs only those that differ.
    Path(paths["purelib"], "present.pth").write_text("\n".join(site.getsitepackages()), "utf-8")
    python = Path(paths["scripts"], "python")
    variables = {name: value for name, value in _variables(python).items() if name != "PYTHONPATH"}

    own = [pins.samebits] if pins.samebits else []
    own += [f"samebits=={pins.versions['samebits']}"] if "samebits" in pins.versions else []
    # Another samebits may bear the same number, and its command must be this environment's.
    for wanted in [["--force-reinstall", "--no-deps", *own]] * bool(own) + [
        ["--requirement", LOCK]
    ]:
        command = [
            str(python),
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            *wanted,
        ]
        done = subprocess.run(command, cwd=checkout, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise UserError(
                f"Its {LOCK} could not be installed:\n{done.stderr.strip()}\n"
                "Add --no-install to rebuild it with the present libraries."
            )
    return python, variables


def present_python() -> tuple[Path, dict[str, str]]:
    return Path(sys.executable), _variables(Path(sys.executable))


def _variables(python: Path) -> dict[str, str]:
    return os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
