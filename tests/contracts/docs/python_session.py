"""A script that runs a page's Python blocks in order, in one namespace."""

import doctest
import sys
from pathlib import Path

from contracts.docs.pages import blocks_of


def main(page):
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.kind == "python":
            exec(compile("\n" * block.line + block.text, page, "exec"), names)
        elif block.kind == "pycon":
            test = doctest.DocTestParser().get_doctest(block.text, names, page.name, str(page), block.line)
            outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False)
            if outcome.failed or not outcome.attempted:
                sys.exit(f"{block}: {outcome}")
            names |= test.globs


if __name__ == "__main__":
    main(Path(sys.argv[1]))
