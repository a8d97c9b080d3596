"""The Lightning loop, which every trained model goes through."""
