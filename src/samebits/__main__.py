"""For `python -m samebits`, and so for `torchrun -m samebits`."""

from samebits.cli import run_and_exit

if __name__ == "__main__":
    run_and_exit()
