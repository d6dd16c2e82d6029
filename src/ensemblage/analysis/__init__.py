"""What an NMR ensemble shows: its domains, its geometry and its fit to the data."""
