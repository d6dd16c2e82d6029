"""Each figure: a table of numbers, and a drawing that needs only those and the summary."""
