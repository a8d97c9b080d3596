"""Looking at what a store holds: its studies, one run, and how two runs differ."""
