"""Real processes that cost no import time: each is forked from one that has loaded torch."""

import multiprocessing
import os
import pkgutil
import sys
import tempfile
import time
from pathlib import Path

from samebits.cli import main
from samebits.config import environment
from samebits.engine.neighbours import present

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["samebits.stages.train", "transformers.models.bert.modeling_bert", __name__]
)


def _run(folder, variables, arguments, sabotage, output):
    os.chdir(folder)
    os.environ.update(variables)
    environment.PARENT = os.getppid()
    sys.stderr = Path(output).open("a", buffering=1)  # noqa: SIM115
    if sabotage:
        name, *settings = sabotage
        pkgutil.resolve_name(f"{__name__}:{name}")(*settings)
    sys.exit(main(arguments))


def die_at_call(target, count, rank=0):
    """SIGKILL this process as the `count`-th call of a function returns."""
    owner, name = target.rsplit(".", 1)
    owner = pkgutil.resolve_name(owner)
    original, calls = getattr(owner, name), []

    def fatal(*arguments, **options):
        result = original(*arguments, **options)
        calls.append(None)
        if len(calls) == count and int(os.environ.get("RANK", 0)) == rank:
            os.kill(os.getpid(), 9)
        return result

    setattr(owner, name, fatal)


def stay_busy(project):
    os.environ["DVC_ROOT"] = str(project)
    with present():
        time.sleep(60)


class Command:
    """`samebits ARGUMENTS` on one process or, as torchrun would start them, on several."""

    def __init__(self, *arguments, processes=1, sabotage=None, folders=None, **variables):
        self.scratch = tempfile.TemporaryDirectory()
        self.log = Path(self.scratch.name, "output")
        if processes > 1:
            variables |= {
                environment.RENDEZVOUS: Path(self.scratch.name, "meeting").as_uri(),
                "WORLD_SIZE": str(processes),
                "LOCAL_WORLD_SIZE": str(processes),
                "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
                "SAMEBITS_DEVICE": "cpu",
            }
        self.processes = []
        for rank, folder in enumerate(folders or [Path.cwd()] * processes):
            own = os.environ | variables | {"RANK": str(rank)}
            job = (folder, own, list(arguments), sabotage, self.log)
            self.processes.append(CONTEXT.Process(target=_run, args=job, daemon=True))
            self.processes[-1].start()

    def wait(self):
        """Return the exit codes. A hang shows as None."""
        for process in self.processes:
            process.join(120)
        codes = [process.exitcode for process in self.processes]
        for process in self.processes:
            process.kill()
        self.output = self.log.read_text() if self.log.exists() else ""
        self.scratch.cleanup()
        return codes

    def succeed(self):
        assert set(self.wait()) == {0}, self.output
        return self.output
