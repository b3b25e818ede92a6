"""Run the `samebits` that lies beside this file.

Python looks first in a script's own folder. So an experiment's snapshot of the repository runs its
own code, where the installed command would run the workspace's.
"""

from samebits.cli import run_and_exit

if __name__ == "__main__":
    run_and_exit()
