"""`python -m tridoa` is the `tridoa` command."""

from tridoa.cli import program

program()
