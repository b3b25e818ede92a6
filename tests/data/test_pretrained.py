import shutil
from pathlib import Path

import httpx2
import pytest
import torch
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, LocalEntryNotFoundError
from transformers import AutoConfig, AutoModel

from samebits import UserError
from samebits.config.schema import ModelParams
from samebits.data import hub, pretrained
from samebits.project import model as project_model
from tests.tiny import shell

COMMIT = "0123456789" * 4
KEPT_DIRECTORY = Path("pretrained", COMMIT)


@pytest.fixture
def hub_responses(monkeypatch):
    """The mocked hub raises or returns the items of this list in turn."""
    responses = []

    def respond(*_, **__):
        if isinstance(response := responses.pop(0), Exception):
            raise response
        return response

    monkeypatch.setattr(hub, "snapshot_download", respond)
    return responses


@pytest.fixture
def delays(monkeypatch):
    recorded = []
    monkeypatch.setattr(hub.time, "sleep", recorded.append)
    return recorded


def make_http_error(status_code, error_type=HfHubHTTPError, headers=None):
    request = httpx2.Request("GET", "https://hub.invalid/")
    response = httpx2.Response(status_code, headers=headers, request=request)
    return error_type(f"{status_code} Client Error", response=response)


def make_rate_limit_error(headers=None):
    """`snapshot_download` wraps a 429 in an error that blames the connection."""
    error = LocalEntryNotFoundError("Please check your internet connection")
    error.__cause__ = make_http_error(429, headers=headers)
    return error


def fetch_directory(name):
    return pretrained.fetch(ModelParams(name=name, revision=COMMIT)).folder


def test_kept_copy_serves_only_the_names_that_it_was_kept_for(project, hub_responses, monkeypatch):
    monkeypatch.setattr(project_model, "dvc", lambda *_: None)
    snapshot = shutil.copytree(project.model, Path("hub", COMMIT))
    hub_responses.append(snapshot)
    project_model.keep_model(ModelParams(name="team/first", revision=COMMIT), Path())
    assert fetch_directory("team/first") == KEPT_DIRECTORY

    hub_responses.append(make_http_error(404))
    with pytest.raises(UserError, match="A revision belongs to one model"):
        fetch_directory("team/other")

    hub_responses.append(snapshot)
    project_model.keep_model(ModelParams(name="team/renamed", revision=COMMIT), Path())
    assert fetch_directory("team/renamed") == fetch_directory("team/first") == KEPT_DIRECTORY


def test_kept_copy_without_names_is_identified_from_git_history(project, hub_responses):
    KEPT_DIRECTORY.mkdir(parents=True)
    assert fetch_directory("team/first") == KEPT_DIRECTORY
    shell(".", "git", "init")
    for name in ("team/first", "team/other"):
        Path("params.yaml").write_text(f"model:\n  name: {name}\n  revision: '{COMMIT}'\n")
        shell(".", "git", "add", "params.yaml")
        shell(".", "git", "commit", "--message", name)
    assert fetch_directory("team/first") == KEPT_DIRECTORY
    hub_responses.append(make_http_error(404))
    with pytest.raises(UserError, match="A revision belongs to one model"):
        fetch_directory("team/other")


def test_gated_model_error_explains_how_to_get_access(hub_responses, delays):
    hub_responses.append(make_http_error(403, GatedRepoError))
    with pytest.raises(UserError, match=r"gated model\. Request access at \S+/team/gated"):
        fetch_directory("team/gated")
    assert not delays


def test_rate_limited_download_is_retried_after_the_stated_delay(hub_responses, delays):
    headers = [None, {"Retry-After": "17"}, {"RateLimit": '"api";r=0;t=55'}]
    hub_responses += [*map(make_rate_limit_error, headers), "snapshot"]
    assert fetch_directory("team/busy") == Path("snapshot")
    assert delays == [2, 17, 56]


@pytest.mark.parametrize(
    ("headers", "expected_delays"), [(None, [2, 8, 30, 60]), ({"Retry-After": "3600"}, [])]
)
def test_persistent_rate_limit_is_reported(hub_responses, delays, headers, expected_delays):
    hub_responses += [make_rate_limit_error(headers)] * 5
    with pytest.raises(UserError, match=r"rate limiting.*429"):
        fetch_directory("team/busy")
    assert delays == expected_delays


@pytest.mark.parametrize("model_type", ["bert", *pretrained.POSITIONS_AFTER_PADDING])
def test_first_position_gives_the_exact_length_limit(model_type):
    required_settings = {
        "layoutlmv3": {"coordinate_size": 8, "shape_size": 8, "visual_embed": False},
        "longformer": {"attention_window": 4},
        "luke": {"entity_vocab_size": 2},
        "xmod": {"default_language": "en_XX"},
    }
    config = AutoConfig.for_model(
        model_type,
        vocab_size=8,
        hidden_size=48,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=16,
        pad_token_id=3,
        **required_settings.get(model_type, {}),
    )
    model = AutoModel.from_config(config)
    max_length = 16 - pretrained.first_position(config.to_dict())
    assert model(torch.full((1, max_length), 7)).last_hidden_state.shape[1] == max_length
    with pytest.raises((IndexError, RuntimeError)):
        model(torch.full((1, max_length + 1), 7))
