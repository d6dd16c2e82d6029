"""Write models as RMF3 with IMP itself. assess_sampcon.py runs this with IMP's interpreter."""

import sys

import IMP
import IMP.atom
import IMP.core
import IMP.rmf
import numpy as np
import RMF

source = dict(np.load(sys.argv[1]))
model = IMP.Model()
root = IMP.atom.Hierarchy.setup_particle(IMP.Particle(model, "System"))
molecules, beads = {}, []
columns = ("component", "first_residue", "radii", "masses")
for name, number, radius, mass in zip(*(source[c].tolist() for c in columns), strict=True):
    if name not in molecules:
        molecules[name] = IMP.atom.Molecule.setup_particle(IMP.Particle(model, name))
        IMP.atom.Copy.setup_particle(molecules[name], 0)
        root.add_child(molecules[name])
    bead = IMP.atom.Residue.setup_particle(IMP.Particle(model, str(number)), IMP.atom.ALA, number)
    IMP.atom.Mass.setup_particle(bead, mass)
    molecules[name].add_child(bead)
    beads.append(IMP.core.XYZR.setup_particle(bead, IMP.algebra.Sphere3D((0, 0, 0), radius)))

for sample, label in enumerate("AB"):
    file = RMF.create_rmf_file(f"{label}.rmf3")
    IMP.rmf.add_hierarchy(file, root)
    for positions in source["coordinates"][source["sample"] == sample].tolist():
        for bead, position in zip(beads, positions, strict=True):
            bead.set_coordinates(position)
        IMP.rmf.save_frame(file)
    del file
    np.savetxt(f"{label}.txt", source["score"][source["sample"] == sample])
