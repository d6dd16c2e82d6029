"""The `ensemblage` command. Subcommands import their workflow only when they run."""

import atexit
import gc
import io
import sys

from cyclopts import App, CycloptsError

from ensemblage.exceptions import InputError
from ensemblage.runtime.ranks import on_ranks
from ensemblage.version import __version__

BAD_INPUT = 2
NOT_CONVERGED = 3
INTERRUPTED = 130

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

# Each is the function of that name in the module of that name; it returns the exit status.
COMMANDS = {
    "infer": "Sample the posterior of a structure, given NMR restraints.",
    "anneal": "Anneal structures against NMR restraints, with Bayesian weights.",
    "cross-validate": "Scan the weight on the NOEs by complete cross-validation.",
    "kalman": "Estimate a mean structure and its covariance by Kalman filter.",
    "check": "Show what NMR files hold, and how given models fit them.",
    "errors": "Fit distributions and a potential to the errors of measured distances.",
    "simulate": "Make synthetic NMR data with known noise from a model.",
    "assess": "Test whether two independent samples of models show exhaustive sampling.",
    "dock": "Sample or enumerate the poses of rigid bodies, given cross-links.",
    "select": "Select the good-scoring models of IMP/PMI runs, as two samples.",
    "export": "Write a result as files for deposition, viewers and other programs.",
    "fetch": "Download an entry's NMR restraints and models from the wwPDB.",
}

app = App(
    name="ensemblage",
    help="Macromolecular structures from experimental data, with honest uncertainty.",
    version=__version__,
    result_action="return_value",
)
for _name, _help in COMMANDS.items():
    _function = _name.replace("-", "_")
    app.command(f"ensemblage.cli.{_function}:{_function}", name=_name, help=_help)


def main(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status. Under MPI, that is the first rank's."""
    if arguments is None:  # The process is ours, and nearly all that the imports make stays.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every locale has σ and ≤.
        sys.stdout.reconfigure(errors="replace")
    try:
        return on_ranks(lambda: app(arguments, exit_on_error=False)) or 0
    except CycloptsError:
        return BAD_INPUT
    except (InputError, OSError) as error:
        print(f"ensemblage: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError as error:
        print(f"ensemblage: out of memory. {error}".strip(), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("ensemblage: interrupted", file=sys.stderr)
        return INTERRUPTED
