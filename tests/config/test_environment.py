import subprocess
import sys

STAGE = """
import sys
from samebits.config.environment import is_orphaned

for _ in sys.stdin:
    print(is_orphaned(), flush=True)
"""
# As DVC starts a stage. The trailing command keeps any shell from replacing itself, like dash.
LAUNCHER = """
import os, subprocess, sys

command = ["/bin/sh", "-c", '"$0" -c "$1"; exit', sys.executable, sys.argv[1]]
subprocess.run(command, env=os.environ | {"DVC_STAGE": "train"})
"""


def test_is_orphaned_detects_a_killed_launcher_behind_a_shell():
    command = [sys.executable, "-c", LAUNCHER, STAGE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:

        def query_stage():
            launcher.stdin.write(b"\n")
            launcher.stdin.flush()
            return launcher.stdout.readline().strip()

        assert query_stage() == b"False"
        launcher.kill()
        launcher.wait()
        assert query_stage() == b"True"
