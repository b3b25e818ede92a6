import os
import signal
import time

import torch

from samebits.engine import machine
from samebits.engine.neighbours import present
from tests.forks import CONTEXT, stay_busy


def test_runs_share_the_cores_and_take_them_back(project, monkeypatch, tmp_path):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("SAMEBITS_DEVICE", "cpu")
    monkeypatch.setattr(machine, "_threads", lambda: 8)
    monkeypatch.setattr(machine, "SECONDS_BETWEEN_COUNTS", 0)
    with machine.whole_machine() as mine, present() as count:

        def threads():
            return next(mine.map(lambda _: torch.get_num_threads(), [0], widest=8))

        assert threads() == 8
        other = CONTEXT.Process(target=stay_busy, args=(tmp_path,), daemon=True)
        other.start()
        while count() < 2 and other.is_alive():
            time.sleep(0.01)
        assert threads() == 4
        os.kill(other.pid, signal.SIGKILL)
        other.join()
        assert threads() == 8


def test_the_result_does_not_depend_on_who_comes_and_goes(project, monkeypatch, tiny_model):
    model = f"model.name={tiny_model(width=240, num_attention_heads=8)}"
    expected, counts = project.run(model), iter([1, 3, 2, 6] * 1000)
    share = machine.Machine.share_cores
    monkeypatch.setattr(machine.Machine, "share_cores", lambda m, _: share(m, counts.__next__))
    monkeypatch.setattr(machine, "_threads", lambda: 6)
    monkeypatch.setattr(machine, "SECONDS_BETWEEN_COUNTS", 0)
    monkeypatch.setenv("DVC_ROOT", ".")
    assert project.run(model) == expected
    assert len(list(counts)) < 3950
