"""The `sqlcordon` command."""

import os
import sys

from ._child import BINARY


def main() -> None:
    os.execv(BINARY, ["sqlcordon", *sys.argv[1:]])


if __name__ == "__main__":
    main()
