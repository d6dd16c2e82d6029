"""One class for each command, in which every argument is declared and described once.

The Python function and the command line are both made from it. `--help` imports these modules, so
none of them may import NumPy.
"""
