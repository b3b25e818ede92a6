"""The `samebits` command: arguments in, one call out."""

import argparse
import atexit
import gc
import io
import logging
import os
import pkgutil
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from samebits.config.environment import launched_in_team, whole_number
from samebits.config.extensions import USER_MODULE
from samebits.errors import EXPECTED
from samebits.stages import STAGES, TEAM_STAGES


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="samebits", description="Train models on a table, and get the same bytes back."
    )
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, call: str, summary: str) -> argparse.ArgumentParser:
        # The call is named, not imported, so that `--help` loads no library.
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(call=f"samebits.{call}")
        return sub

    init = command("init", "project.init:init", "make a git and DVC project, ready for `dvc repro`")
    init.add_argument("folder", metavar="DIR", nargs="?", default=".", type=Path)
    recipes = "text, pretrain, relations, tabular, relational, molecules, couplings or spelling"
    init.add_argument("--recipe", metavar="NAME", help=recipes)
    init.add_argument("--data", metavar="FILE", type=Path, help="your table, instead of a sample")
    init.add_argument(
        "--target",
        metavar="COLUMN",
        dest="targets",
        action="append",
        default=[],
        help="a column to predict; repeat it for one task per column",
    )
    init.add_argument("--test", metavar="FILE", type=Path, help="test rows, instead of drawn ones")
    init.add_argument(
        "--drop", metavar="COLUMN", action="append", default=[], help="leave a column out"
    )
    init.add_argument("--group", metavar="COLUMN", help="rows that share it stay in one split")
    init.add_argument("--time", metavar="COLUMN", help="hold out the latest rows by it")
    init.add_argument(
        "--related",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="a table that keys lead to",
    )
    init.add_argument("--structures", metavar="PATH", type=Path, help="of the rows' molecules")
    init.add_argument("--remote", metavar="URL", help="a folder, s3:// or ssh://, for `dvc push`")
    pin = command("pin", "project.pin:pin", "record the installed samebits and libraries")
    pin.add_argument("libraries", metavar="LIBRARY", nargs="*", help="more that your code needs")
    for sub in (init, pin):
        sub.add_argument(
            "--keep-model", dest="keep", action="store_true", help="track the pretrained weights"
        )
    use = command("use", "project.use:use", "rewrite params.yaml from a recipe, keeping your data")
    use.add_argument("recipe", metavar="RECIPE")
    for sub in (init, use):
        sub.add_argument("overrides", metavar="KEY=VALUE", nargs="*", default=[])

    for name, summary, out in (
        ("predict", "predict the rows of a file", "FILE"),
        ("embed", "write a vector for each row of a file", "FILE.npy"),
        ("evaluate", "print the metrics for a file of labelled rows", None),
    ):
        sub = command(name, f"applying:{name}_file", summary)
        sub.add_argument("file", metavar="FILE", type=Path)
        if out:
            sub.add_argument("--out", metavar=out, type=Path, required=True)
        if name == "predict":
            sub.add_argument("--edits", metavar="FILE.json", type=Path, help="list those to a text")
        sub.add_argument("--model", metavar="DIR", type=Path, default=".", help="model or project")
        sub.add_argument("--rev", metavar="REV", help="the model of a commit or experiment")
        sub.add_argument("--checkpoint", metavar="STEP", help="a kept step, or its folder")
        sub.add_argument("--fold", metavar="N", type=int, help="one model of an ensemble")
        sub.add_argument("--code", metavar="FILE", type=Path, help="a module that the model needs")
        more = {"embed": "; or export.KEY", "predict": "; or submission.KEY"}.get(name, "")
        words = f"data.KEY, for reading; data.structures; data.related.tables.NAME.file{more}"
        sub.add_argument("overrides", metavar="KEY=VALUE", nargs="*", default=[], help=words)

    verify = command("verify", "project.verify:verify", "rebuild a result, and compare its bytes")
    verify.add_argument("rev", metavar="REV", nargs="?", help="by default, the latest result")
    verify.add_argument(
        "--no-install", dest="install", action="store_false", help="use the present libraries"
    )

    compare = command("compare", "project.compare:compare", "say whether a difference is real")
    compare.add_argument(
        "a", metavar="A", help="a commit or experiment; A1,A2,A3 for several seeds"
    )
    compare.add_argument("b", metavar="B", nargs="?", default="workspace", help="or the workspace")
    compare.add_argument("--split", choices=("valid", "oof", "test"), default="valid")
    compare.add_argument("--rows", metavar="N", type=int, default=10, help="changed rows to list")
    forms = compare.add_mutually_exclusive_group()
    for form, words in (("md", "Markdown"), ("json", "JSON")):
        forms.add_argument(
            f"--{form}", dest="form", action="store_const", const=form, help=f"print {words}"
        )

    debug = command("debug", "debug.command:debug", "replay steps of training, and look inside")
    when = debug.add_mutually_exclusive_group(required=True)
    when.add_argument("--step", metavar="N", help="a step, a range like 10-20, best or failed")
    when.add_argument("--epoch", metavar="N", type=int, help="every step of an epoch, from 1")
    debug.add_argument("--stage", choices=("train", "pretrain"), default="train")
    debug.add_argument("--fold", metavar="N", type=int, default=1)

    stage = command("stage", "stages:run_stage", "run one stage; dvc.yaml calls this")
    stage.add_argument("name", choices=STAGES)
    return top


def main(argv: list[str] | None = None) -> int:
    top = parser()
    known, rest = top.parse_known_args(argv)
    arguments = vars(known)
    # KEY=VALUE may stand anywhere, but argparse takes only the first run of positionals.
    if "overrides" in arguments and not any(word.startswith("-") for word in rest):
        arguments["overrides"] = [*arguments["overrides"], *rest]
        if "=" in (first := str(arguments.get("folder"))) and not Path(first).exists():
            arguments |= {"folder": Path(), "overrides": [first, *arguments["overrides"]]}
    elif rest:
        top.error(f"unrecognized arguments: {' '.join(rest)}")

    call = arguments.pop("call")
    spreads = call.startswith("samebits.applying") or arguments.get("name") in TEAM_STAGES
    try:
        processes = whole_number("SAMEBITS_PROCESSES") or 1
        if spreads and processes > 1 and not launched_in_team():
            from samebits.processes import run_on_processes

            run_on_processes(processes, partial(_run, call, arguments))
        else:
            _run(call, arguments)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except EXPECTED as error:
        print(f"samebits: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def run_and_exit() -> NoReturn:
    """`main`, for a process of its own."""
    status: list[int] = []

    @atexit.register  # The first to be registered runs last.
    def leave() -> None:
        """Taking torch's modules apart would cost a second. A user's may hold unwritten files."""
        if status == [0] and USER_MODULE not in sys.modules:
            sys.stdout.flush()
            os._exit(0)

    status.append(main())
    sys.exit(status[0])


def _run(call: str, arguments: dict[str, Any]) -> None:
    gc.set_threshold(1_000_000)  # Collecting less often speeds up the import of torch.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Labels may be in any script.
    log = logging.getLogger("samebits")
    log.handlers = [logging.StreamHandler()]
    follows = launched_in_team() and os.environ["RANK"] != "0"
    log.setLevel(logging.WARNING if follows else logging.INFO)
    if threads := os.environ.get("SAMEBITS_THREADS"):
        os.environ["RAYON_NUM_THREADS"] = threads  # for the tokenizer
    pkgutil.resolve_name(call)(**arguments)
