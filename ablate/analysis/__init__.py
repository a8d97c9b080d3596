"""Runs made elsewhere: from a table of them to the results that a report is built from."""
