"""`python -m ebbtide`."""

import sys

if sys.argv[1:2] == ["hook"]:  # it runs at every prompt, so it is spared the import of the command line
    from ebbtide.interfaces.hooks.entry import run_hook

    run_hook(sys.argv[2:])

from ebbtide.interfaces.cli import main

main()
