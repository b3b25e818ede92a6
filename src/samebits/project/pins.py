"""requirements.lock: pin what is installed, and tell whether that still is what is installed."""

import re
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from samebits.data.files import release
from samebits.errors import UserError
from samebits.project.wheel import is_installed, write_wheel

LOCK = "requirements.lock"
ONNX_LIBRARIES = ("onnx", "onnxruntime", "onnxscript")
VENDOR = "vendor"
WHEEL_PATTERN = "samebits-*.whl"
HEADER = "# What ./run installs. `samebits pin` writes this file."
# The project's own wheel, or a URL. This repository runs its src/, and has neither.
SAMEBITS_LINE = re.compile(r"(?m)^(\./\S*samebits-\S+\.whl|samebits @ .+)$")
PLAIN_PIN = re.compile(r"[\w.-]+==[^\s;+]+")


def pinned_libraries(*extras: str, also: Iterable[str] = ()) -> list[str]:
    """Everything under samebits with these extras, and under the libraries in `also`."""
    seen: set[tuple[str, str]] = set()
    waiting = {("samebits", extra) for extra in ("", *extras)}
    waiting |= {(canonicalize_name(name), "") for name in also}
    while waiting:
        name, extra = waiting.pop()
        seen.add((name, extra))
        if not _version(name):
            raise UserError(f"{name} is not installed, so it cannot be pinned. Install it first.")
        for needed in map(Requirement, distribution(name).requires or []):
            wanted = needed.marker is None or needed.marker.evaluate({"extra": extra})
            # Torch pins its own CUDA libraries, which only Linux has.
            if wanted and not (name == "torch" and needed.marker):
                waiting |= {
                    (canonicalize_name(needed.name), e) for e in ("", *needed.extras)
                } - seen
    return [f"{name}=={release(name)}" for name in sorted(dict(seen)) if name != "samebits"]


def write_pins(project: Path, libraries: list[str]) -> list[str]:
    """Return the files that were written, from the project's top. Hand-written lines stay."""
    lines = _merge_pins(Pins(project).text, libraries)
    for old in (project / VENDOR).glob(WHEEL_PATTERN):
        old.unlink()
    wheel = write_wheel(project / VENDOR).relative_to(project).as_posix()
    (project / LOCK).write_bytes("\n".join([HEADER, f"./{wheel}", *lines, ""]).encode())
    return [LOCK, wheel]


def _merge_pins(old_text: str, libraries: list[str]) -> list[str]:
    """Return the lines of `old_text` in their order, brought up to date with the `name==version`
    lines in `libraries`. New pins take their alphabetical position."""
    versions = dict(library.split("==") for library in libraries)
    lines, pinned_names = [], set()
    for line in re.split(r"(?<!\\)\n", old_text.rstrip("\n")) if old_text else ():
        requirement = _parse_requirement(line)
        name = canonicalize_name(requirement.name) if requirement else ""
        if line == HEADER or name == "samebits" or SAMEBITS_LINE.fullmatch(line):
            continue
        if requirement and name in versions:
            line = _update_requirement(line, requirement, versions[name])
            if requirement.url or _is_exact(requirement):
                pinned_names.add(name)
        lines.append(line)
    for name in sorted(versions.keys() - pinned_names):
        later_indices = (
            index
            for index, line in enumerate(lines)
            if PLAIN_PIN.fullmatch(line) and line.partition("==")[0] > name
        )
        index = next(later_indices, len(lines))
        while index and lines[index - 1].startswith("#"):  # A comment stays above its line.
            index -= 1
        lines.insert(index, f"{name}=={versions[name]}")
    return lines


def _parse_requirement(line: str) -> Requirement | None:
    """Return None for a comment, an option or a path, and where a marker excludes this machine."""
    try:
        requirement = Requirement(re.split(r"\s+(?:#|--|\\)", line)[0].strip())
    except InvalidRequirement:
        return None
    return requirement if requirement.marker is None or requirement.marker.evaluate() else None


def _is_exact(requirement: Requirement) -> bool:
    return [
        (specifier.operator, "*" in specifier.version) for specifier in requirement.specifier
    ] == [("==", False)]


def _update_requirement(line: str, requirement: Requirement, version: str) -> str:
    if _is_exact(requirement):
        (specifier,) = requirement.specifier
        if specifier.version.partition("+")[0] == version:
            return line
        if "--hash" not in line:
            return re.sub(rf"==\s*{re.escape(specifier.version)}", f"=={version}", line, count=1)
    elif requirement.specifier.contains(version, prereleases=True):
        return line
    raise UserError(
        f"{LOCK} requires {requirement}, but {requirement.name} {version} is installed. Edit that "
        "line, or install a version that it allows."
    )


class Pins:
    def __init__(self, project: Path) -> None:
        self.project = project
        text = (project / LOCK).read_text("utf-8") if (project / LOCK).is_file() else ""
        self.text = text
        self.versions = dict(re.findall(r"(?m)^([\w.-]+)==([^\s;+]+)", text))
        source = SAMEBITS_LINE.search(text)
        self.samebits = source[0] if source else None

    def installed_names(self) -> list[str]:
        return [name for name in self.versions if _version(name)]

    def unmet(self, among: Iterable[str] | None = None) -> list[str]:
        """Say, of each pin that the running environment does not meet, how."""
        names = (
            self.versions
            if among is None
            else sorted(self.versions.keys() & {*map(canonicalize_name, among)})
        )
        found = {name: _version(name) for name in names}
        unmet = [
            f"{name} {self.versions[name]} (not {version or 'installed'})"
            for name, version in found.items()
            if version != self.versions[name]
        ]
        if self.samebits and not is_installed(self.project / self.samebits):
            unmet.insert(0, "another samebits")
        return unmet


def _version(name: str) -> str | None:
    try:
        return release(name)
    except PackageNotFoundError:
        return None
