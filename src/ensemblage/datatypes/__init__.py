"""The types of NMR data: one module each, on the interface of `base`, listed in `registry`."""
