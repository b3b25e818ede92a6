"""Commands for DVC to call, whose stages are forked from a process that has loaded torch.

They spare tests that are about DVC some five seconds a stage. Tests of how a stage starts, or of
which code it runs, do without them.
"""

import json
import os
import shutil
import socketserver
import subprocess
import sys
import tempfile
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest

CLIENT = """#!{python} -S
import json, os, socket, sys
words = sys.argv[1 + (sys.argv[1:2] == ["src/launch.py"]) :]
if words[:1] != ["stage"]:
    os.execv({real!r}, [{real!r}, *sys.argv[1:]])
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    server.sendall(json.dumps([os.getcwd(), dict(os.environ), words]).encode() + b"\\n")
    answer = server.makefile("rb").read()
sys.stderr.buffer.write(answer[:-1])
sys.exit(answer[-1:] != b"\\0")
"""


class Stage(socketserver.StreamRequestHandler):
    def handle(self):
        folder, variables, arguments = json.loads(self.rfile.readline())
        os.chdir(folder)
        os.environ.update(variables)
        environment.PARENT = os.getppid()
        for output in (1, 2):
            os.dup2(self.connection.fileno(), output)
        try:
            code = main(arguments)
        except Exception:
            traceback.print_exc()
            code = 1
        self.wfile.write(bytes([code]))


@contextmanager
def serving():
    """Yield the folder of the commands."""
    with tempfile.TemporaryDirectory() as folder:
        address = f"{folder}/socket"
        for name in ("samebits", "python"):
            places = {"python": sys.executable, "real": shutil.which(name), "address": address}
            Path(folder, name).write_text(CLIENT.format(**places))
            Path(folder, name).chmod(0o755)
        command = [sys.executable, "-u", "-P", __file__, address]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout.readline()
                yield folder
            finally:
                server.kill()


@contextmanager
def warm_stages(commands):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", commands, prepend=os.pathsep)
        # `verify` would put its interpreter's own commands first.
        present = Path(sys.executable), dict(os.environ)
        patch.setattr("samebits.project.environments.present_python", lambda: present)
        yield


if __name__ == "__main__":
    import samebits.stages.train  # noqa: I001, F401  It must come before torch.
    import transformers.models.bert.modeling_bert  # noqa: F401

    from samebits.cli import main
    from samebits.config import environment

    class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
        pass

    with Server(sys.argv[1], Stage) as server:
        print("ready")
        server.serve_forever()
