"""Download a model from the Hugging Face hub, and explain a failure by its cause."""

import logging
import time
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from samebits.errors import UserError

log = logging.getLogger(__name__)

# Used when a 429 response states no delay. The hub's client does not retry its metadata requests.
RETRY_DELAYS_SECONDS = (2, 8, 30, 60)
MAX_TOTAL_DELAY_SECONDS = 330  # The hub's rate limit window is five minutes.


def download_snapshot(name: str, revision: str | None, patterns: list[str]) -> Path:
    """Return the cache directory that holds the files matching `patterns`."""
    default_delays, total_delay = iter(RETRY_DELAYS_SECONDS), 0
    while True:
        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
        except Exception as error:  # The hub's client and its HTTP library share no base class.
            http_error = _find_http_error(error)
            if isinstance(http_error, GatedRepoError):
                raise UserError(
                    f"model.name is {name!r}, a gated model. Request access at "
                    f"https://huggingface.co/{name}, then set HF_TOKEN to a token of that account "
                    "or run `hf auth login`."
                ) from None
            if not http_error or http_error.response.status_code != HTTPStatus.TOO_MANY_REQUESTS:
                raise UserError(_describe_failure(name, revision, error)) from None
            default_delay = next(default_delays, None)
            delay = default_delay and (_parse_retry_delay(http_error) or default_delay)
            if not delay or total_delay + delay > MAX_TOTAL_DELAY_SECONDS:
                raise UserError(
                    f"The Hugging Face hub is rate limiting downloads of model.name {name!r} (HTTP "
                    "429). Try again later, or set HF_TOKEN: authenticated requests have a higher "
                    "limit. A model stored by `samebits pin --keep-model` needs no download."
                ) from None
        log.warning(f"The Hugging Face hub is rate limiting (HTTP 429). Retrying in {delay} s.")
        time.sleep(delay)
        total_delay += delay


def _find_http_error(error: BaseException | None) -> HfHubHTTPError | None:
    """The client wraps most HTTP errors in one that blames the network connection."""
    while error is not None and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    return error


def _parse_retry_delay(error: HfHubHTTPError) -> int | None:
    headers = error.response.headers
    if (retry_after := headers.get("retry-after", "")).isdecimal():
        return int(retry_after)
    rate_limit = parse_ratelimit_headers(headers)
    return rate_limit.reset_in_seconds + 1 if rate_limit and not rate_limit.remaining else None


def _describe_failure(name: str, revision: str | None, error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    at_revision = f" at model.revision {revision}" if revision else ""
    return (
        f"model.name is {name!r}, which is no folder and could not be fetched from the "
        f"Hugging Face hub{at_revision} ({reason}). Check the name and the network; a private "
        "model needs HF_TOKEN. A revision belongs to one model: after changing model.name, set "
        "model.revision to that model's commit, or to null for its latest."
    )
