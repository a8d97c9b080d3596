"""One module per part of a report. Each turns records into blocks that any format can show."""
