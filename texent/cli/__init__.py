"""The command line: it parses arguments, calls `texent.api` and displays the outcome."""
