"""One module per command: read, model, sample, assess, write."""
