"""The task that runs a user's own LightningModule on their own LightningDataModule."""
