import pytest

from samebits import UserError
from samebits.project import pins
from samebits.project.pins import HEADER, LOCK, write_pins

WHEEL_LINE = "./vendor/samebits-9-py3-none-any.whl"
HAND_WRITTEN = """\
--extra-index-url https://example.com/simple
-e ./my-package
# Not on the index
cleaner @ git+https://example.com/cleaner@v1
not-installed==2.0
pywin32==311; sys_platform == "none"
Torch[opt]==2.1+cpu  # a smaller build
"""


@pytest.fixture
def update_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(pins, "write_wheel", lambda _: tmp_path / WHEEL_LINE)

    def update(text, *libraries):
        (tmp_path / LOCK).write_text(f"{HEADER}\n./vendor/samebits-1-py3-none-any.whl\n{text}")
        write_pins(tmp_path, list(libraries))
        return (tmp_path / LOCK).read_text().removeprefix(f"{HEADER}\n{WHEEL_LINE}\n")

    return update


def test_write_pins_keeps_hand_written_lines(update_lock):
    assert update_lock(HAND_WRITTEN, "cleaner==1", "torch==2.1") == HAND_WRITTEN


def test_write_pins_updates_versions_in_place_and_is_idempotent(update_lock):
    libraries = ("attrs==2", "numpy==3", "pandas==4", "scipy==5")
    updated = update_lock("attrs==1  # why\n# A note\npandas==1\nscipy>=2\n", *libraries)
    assert updated == "attrs==2  # why\nnumpy==3\n# A note\npandas==4\nscipy>=2\nscipy==5\n"
    assert update_lock(updated, *libraries) == updated


def test_write_pins_refuses_version_outside_hand_written_range(update_lock, tmp_path):
    with pytest.raises(UserError, match="requires numpy<2, but numpy 3 is installed"):
        update_lock("numpy<2\n", "numpy==3")
    assert (tmp_path / LOCK).read_text().endswith("samebits-1-py3-none-any.whl\nnumpy<2\n")
