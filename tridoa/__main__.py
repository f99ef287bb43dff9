"""`python -m tridoa` is the `tridoa` command."""

import sys

from tridoa.cli import main

sys.exit(main())
