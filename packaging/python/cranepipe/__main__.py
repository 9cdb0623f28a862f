"""`python -m cranepipe` is the `cranepipe` command."""

import os
import signal
import subprocess
import sys

from cranepipe import command

if sys.platform == "win32":
    # No process can replace itself there. The command shares the console, so it gets Ctrl-C too.
    signal.signal(signal.SIGINT, lambda _number, _frame: None)
    sys.exit(subprocess.run([command(), *sys.argv[1:]], check=False).returncode)

# Python ignores these, and a program started by `cranepipe run` would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execv(command(), ["cranepipe", *sys.argv[1:]])
