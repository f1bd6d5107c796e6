"""Runs the command line as `python -m texent`."""

from texent.cli.app import main

main()
