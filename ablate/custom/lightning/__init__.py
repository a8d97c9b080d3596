"""What trains, scores and loads a LightningModule of the user's."""
