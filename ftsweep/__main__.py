"""`python -m ftsweep`."""

from ftsweep.cli.main import main

main()
