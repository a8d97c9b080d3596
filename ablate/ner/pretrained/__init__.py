"""Hugging Face encoders: storing, checking and running them."""
