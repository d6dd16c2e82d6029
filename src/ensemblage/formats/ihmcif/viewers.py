"""PyMOL and ChimeraX scripts that open the centres and densities of the largest clusters.

Neither language can quote every name, so users' names enter only as `word` spells them.
"""

from colorsys import hsv_to_rgb
from pathlib import PurePosixPath

import numpy as np

from ensemblage.formats.ihmcif.records import IhmDensity, IhmEntry, chain_id
from ensemblage.formats.ihmcif.spelling import word

MOST_OPENED = 10  # clusters; a docking may have a hundred, each with its maps
_HUE_STEP = 0.618  # the golden ratio keeps any number of hues apart


def _colour(index: int) -> str:
    shares = hsv_to_rgb((0.58 + index * _HUE_STEP) % 1, 0.6, 0.9)
    return "".join(f"{round(255 * share):02x}" for share in shares)


def _colours(entry: IhmEntry, densities: list[IhmDensity]) -> list[str]:
    """Give a map the colour of its first chain, unless an earlier map has that."""
    chosen: list[int] = []
    for index, density in enumerate(densities):
        chain = int(np.argmax([density.beads[chain.beads].any() for chain in entry.chains]))
        chosen.append(len(entry.chains) + index if chain in chosen else chain)
    return list(map(_colour, chosen))


def pymol_script(entry: IhmEntry) -> str:
    """Write a .pml script, which finds its files from any working directory."""
    lines = [
        "# Cluster centres and localisation densities. Run: pymol view.pml",
        "python",
        "from pathlib import Path",
        "from pymol import cmd",
        "here = Path(__script__).parent",
        'cmd.set("normalize_ccp4_maps", 0)',
        'cmd.set("transparency", 0.5)',
    ]
    for cluster in entry.clusters[:MOST_OPENED]:
        group = word(cluster.name)
        centre = f"{group}_centre"
        lines += [
            f"cmd.load(str(here / {cluster.centre_file!r}), {centre!r})",
            f'cmd.alter("{centre} and b > 0", "vdw = b")',
            f'cmd.show_as("spheres", {centre!r})',
        ]
        lines += [
            f'cmd.color("0x{_colour(index)}", "{centre} and chain {chain_id(index)}")'
            for index in range(len(entry.chains))
        ]
        densities = list(cluster.densities)
        for density, colour in zip(densities, _colours(entry, densities), strict=True):
            name = f"{group}_{PurePosixPath(density.file).stem}"
            lines += [
                f'cmd.load(str(here / {density.file!r}), "map_{name}")',
                f'cmd.isosurface({name!r}, "map_{name}", {density.level:.4g})',
                f'cmd.color("0x{colour}", {name!r})',
            ]
        lines.append(f'cmd.group({group!r}, "{group}_* map_{group}_*")')
    lines += [f"cmd.disable({word(cluster.name)!r})" for cluster in entry.clusters[1:MOST_OPENED]]
    lines += [f'cmd.zoom("{word(entry.clusters[0].name)}_centre", 10)', "python end"]
    return "\n".join(lines) + "\n"


def chimerax_script(entry: IhmEntry) -> str:
    """Write a .cxc script for a new session. Model #N.1 is a centre, and the rest are its maps."""
    lines = ["# Cluster centres and localisation densities. Run: chimerax view.cxc"]
    for number, cluster in enumerate(entry.clusters[:MOST_OPENED], 1):
        centre = f"#{number}.1"
        lines += [
            f"open {cluster.centre_file} id {centre}",
            f"hide {centre} cartoons",
            f"show {centre} atoms",
            f"style {centre} sphere",
        ]
        if (radii := entry.beads.radii).all():  # which the file holds as B factors
            most = np.ceil(radii.max()) + 1
            lines.append(f"size byattribute a:bfactor {centre} 0.01:0.01 {most:g}:{most:g}")
        lines += [
            f"color {centre}/{chain_id(index)} #{_colour(index)}"
            for index in range(len(entry.chains))
        ]
        densities = list(cluster.densities)
        colours = _colours(entry, densities)
        for index, (density, colour) in enumerate(zip(densities, colours, strict=True), 2):
            lines += [
                f"open {density.file} id #{number}.{index}",
                f"volume #{number}.{index} style surface step 1 level {density.level:.4g} "
                f"color #{colour} transparency 0.5",
            ]
        lines.append(f"rename #{number} {word(cluster.name)}")
    lines += [
        f"hide #!{number} models" for number in range(2, len(entry.clusters[:MOST_OPENED]) + 1)
    ]
    return "\n".join([*lines, "view"]) + "\n"
