"""The options that every command which reads NMR restraints shares."""

from typing import Annotated

from cyclopts import Parameter

from ensemblage.restraints.options import DEFAULT_OPTIONS, InputOptions

__all__ = ["DEFAULT_OPTIONS", "Inputs"]

Inputs = Annotated[InputOptions, Parameter(name="*", negative="", group="Reading the files")]
"""As `inputs: Inputs = DEFAULT_OPTIONS`, this gives a command one option for each field."""
