"""The true structure behind simulated data, and the records that those are written as."""
