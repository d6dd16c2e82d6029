"""PyMOL and ChimeraX scripts that show models.pdb: ensemble, sausage and violated restraints.

Atoms are chosen by serial number, so no text of the user's enters a script.
"""

import numpy as np

from ensemblage.analysis.objections import warning
from ensemblage.datatypes.distance import VIOLATIONS
from ensemblage.results.run import Run

MODELS = "models.pdb"
VIOLATED = VIOLATIONS.bins[-1]
"""Å. A restraint is drawn if its mean violation is larger, or it is probably an outlier."""

_DEFINED, _LOOSE, _SUSPECT = "0072b2", "bbbbbb", "d55e00"  # Distinct to colour-blind eyes.
_TUBE = (0.15, 4.0)  # Å: the least and the greatest radius of the sausage.
_B_PER_SQUARED_SPREAD = 8 * np.pi**2 / 3


def _defined_serials(run: Run) -> list[tuple[int, int]]:
    defined = run.domains[run.molecule.residue_of] > 0
    edges = np.flatnonzero(np.diff(defined, prepend=False, append=False)).reshape(-1, 2)
    return [(first + 1, end) for first, end in edges.tolist()]


def _suspect_serials(run: Run) -> list[list[int]]:
    table = run.restraints
    suspect = (table["violation"] > VIOLATED) | (table["outlier_probability"] > 0.5)
    ends = np.column_stack([table["first_atom"], table["second_atom"]])
    return (np.unique(ends[suspect & (table["kind"] == "distance")], axis=0) + 1).tolist()


def _heading(run: Run, command: str) -> list[str]:
    lines = [
        f"# Run: {command}",
        "# Blue is well defined, and orange lines are suspect restraints.",
    ]
    return lines + [f"# {warning(run.summary)}"] * (not run.converged)


def pymol_script(run: Run) -> str:
    lines = [
        *_heading(run, "pymol view.pml"),
        "python",
        "from math import sqrt",
        "from pathlib import Path",
        "from pymol import cmd",
        f'cmd.load(str(Path(__script__).parent / "{MODELS}"), "ensemble")',
        'cmd.dss("ensemble")',
        f'cmd.color("0x{_LOOSE}", "ensemble")',
        *(
            f'cmd.color("0x{_DEFINED}", "ensemble and id {a}-{b}")'
            for a, b in _defined_serials(run)
        ),
        'cmd.create("representative", "ensemble", 1, 1)',
        'cmd.create("sausage", "ensemble", 1, 1)',
        'cmd.show_as("ribbon", "ensemble")',
        'cmd.set("all_states", 1, "ensemble")',
        'cmd.show_as("cartoon", "representative or sausage")',
        "# The sausage's radius is the spread of each C-alpha, which its B factor holds.",
        f'cmd.alter("sausage", "b = min(max(sqrt(b / {_B_PER_SQUARED_SPREAD:.4f}), {_TUBE[0]}), '
        f'{_TUBE[1]})", space={{"sqrt": sqrt}})',
        'cmd.cartoon("putty", "sausage")',
        'cmd.set("cartoon_putty_transform", 7, "sausage")',
        'cmd.set("cartoon_putty_radius", 1, "sausage")',
        'cmd.set("cartoon_putty_scale_min", -1, "sausage")',
        'cmd.set("cartoon_putty_scale_max", -1, "sausage")',
        'cmd.disable("sausage")',
    ]
    suspects = _suspect_serials(run)
    for first, second in suspects:
        ends = (f"representative and id {serial}" for serial in (first, second))
        lines.append('cmd.distance("suspect", "{}", "{}")'.format(*ends))
        lines.append(f'cmd.show("lines", "byres (representative and id {first}+{second})")')
    lines += [f'cmd.color("0x{_SUSPECT}", "suspect")'] * bool(suspects)
    lines += [f'print("{warning(run.summary)}")'] * (not run.converged)
    return "\n".join([*lines, 'cmd.orient("representative")', "python end"]) + "\n"


def chimerax_script(run: Run) -> str:
    """Write a script for a new session, where the ensemble becomes #1 and its first model #2."""
    first = "#2.1" if len(run.models) > 1 else "#2"
    lines = [
        *_heading(run, "chimerax view.cxc"),
        f"open {MODELS} name ensemble",
        f"open {MODELS} name representative",
        *([f"close #2.2-{len(run.models)}"] * (len(run.models) > 1)),
        "hide atoms",
        "cartoon",
        "cartoon style #1 protein xsection oval width 0.3 thickness 0.3 arrows false",
        f"color #{_LOOSE}",
    ]
    lines += [
        f"color @@serial_number>={a} & @@serial_number<={b} #{_DEFINED}"
        for a, b in _defined_serials(run)
    ]
    for serials in _suspect_serials(run):
        ends = " ".join(f"{first}@@serial_number={serial}" for serial in serials)
        lines.append(f"pbond {ends} color #{_SUSPECT} name suspect reveal true")
    lines += [f'2dlabels text "{warning(run.summary)}" xpos 0.03 ypos 0.95'] * (not run.converged)
    return "\n".join([*lines, "view"]) + "\n"
