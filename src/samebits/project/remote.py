"""The DVC remote of a new project."""

from pathlib import Path
from urllib.parse import urlsplit

from samebits.errors import UserError

PLUGINS = {"s3": "dvc-s3", "ssh": "dvc-ssh", "gs": "dvc-gs", "azure": "dvc-azure"}


def remote_address(url: str) -> str:
    """A folder is made absolute, since DVC would read it from inside the project."""
    parts = urlsplit(url)
    if "://" not in url:
        if "@" in url.partition(":")[0] and ":" in url:
            raise UserError(f"--remote is {url}. Write it as ssh://user@host/path.")
        return str(Path(url).expanduser().absolute())
    if parts.password or parts.query:
        raise UserError(
            "--remote holds a password or token, and would be committed. Give the address alone, "
            "then `dvc remote modify --local storage password ...`."
        )
    return url


def remote_plugins(url: str) -> list[str]:
    """What DVC needs for this remote, and teammates therefore need pinned."""
    return [PLUGINS[scheme]] if (scheme := urlsplit(url).scheme) in PLUGINS else []
