"""What the wrappers for go and cargo run: `python PACKAGE_FOLDER PROGRAM ARGUMENTS`."""

import importlib
import os
import sys

folder, package = os.path.split(sys.path[0])
sys.path[0] = folder
sys.exit(importlib.import_module(f"{package}.for_{sys.argv[1]}").main(sys.argv[2:]))
