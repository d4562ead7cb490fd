"""Run a stage with the code beside this file, so each DVC experiment uses its own workspace's."""

import sys

from bagwise.cli import main

main(["stage", *sys.argv[1:]])
