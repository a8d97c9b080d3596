"""The public functions: the only place that joins studies, tasks, the engine and reports."""
