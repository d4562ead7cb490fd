"""Run a stage with the code beside this file, so each DVC experiment uses its own workspace's."""

import shutil
import sys

# On a full disk Python 3.11 keeps a half-written .pyc file, which then breaks every later run.
sys.dont_write_bytecode |= shutil.disk_usage(__file__).free < 10_000_000

from bagwise.cli import main  # noqa: E402

main(["stage", *sys.argv[1:]])
