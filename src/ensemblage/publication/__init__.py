"""The structure statistics table and the methods paragraph of a paper."""
