"""The `dkp` command."""

import signal
import sys

from . import _native


def main() -> int:
    # The command has its own handling of Ctrl-C, which Python's would get in the way of.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["dkp", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
