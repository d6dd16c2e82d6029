"""The error that bad input or usage raises, in every layer."""


class InputError(ValueError):
    """Input that cannot be used. The message names the file and entry, and the cause."""
