"""What the report of each command says, as blocks that the template lays out."""
