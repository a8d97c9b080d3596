"""Where runs are carried out: in this process, in local workers, or on Ray."""
