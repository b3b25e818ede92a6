"""Pack the installed samebits as a wheel, for a project to keep.

A path or a URL in a lock file names something that can change or vanish, and that a teammate may
not have. The wheel is small, and goes into git with the results that it made.
"""

import base64
import hashlib
import zipfile
from importlib.metadata import distribution
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
WHEEL = b"Wheel-Version: 1.0\nGenerator: samebits\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """The same code gives the same bytes."""
    installed = distribution("samebits")
    info = f"samebits-{installed.version}.dist-info"
    files = _package_files() | {f"{info}/WHEEL": WHEEL}
    for file in sorted(installed.files or []):
        inside = file.as_posix().removeprefix(f"{info}/")
        if inside in ("METADATA", "entry_points.txt") or inside.startswith("licenses/"):
            files[file.as_posix()] = file.read_binary()
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"samebits-{installed.version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # dated 1980
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def is_installed(wheel: Path) -> bool:
    """Whether the running samebits is, file for file, the one in `wheel`."""
    if not zipfile.is_zipfile(wheel):
        return False
    with zipfile.ZipFile(wheel) as packed:
        names = (name for name in packed.namelist() if name.startswith("samebits/"))
        return {name: packed.read(name) for name in names} == _package_files()


def _package_files() -> dict[str, bytes]:
    paths = (p for p in PACKAGE.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    names = {p.relative_to(PACKAGE.parent).as_posix(): p for p in paths if p.name[0] != "."}
    return {name: names[name].read_bytes() for name in sorted(names)}


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
