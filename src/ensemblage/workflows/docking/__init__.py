"""The steps of `dock`."""
