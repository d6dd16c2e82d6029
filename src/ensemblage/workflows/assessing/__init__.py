"""The steps of `assess`: read the samples, choose what to compare, write the results."""
