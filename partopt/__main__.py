"""`python -m partopt`."""

import sys

from partopt.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
