"""What the commands for taggers and corpora do."""
