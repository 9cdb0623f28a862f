"""`python -m cranepipe` is the `cranepipe` command."""

import os
import signal
import sys

from cranepipe import command

# Python ignores these, and a program started by `cranepipe run` would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execv(command(), ["cranepipe", *sys.argv[1:]])
