"""The entry point of the `opmux` command. It is outside the package opmux, since importing that loads the runtime."""

import signal
import sys


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it quietly
    if sys.argv[1:2] in (["gen"], ["check"]):  # builds and editors run these often, and they need no runtime
        from opmux_gen import cli

        return cli.main()
    from opmux import _cli

    return _cli.main()
