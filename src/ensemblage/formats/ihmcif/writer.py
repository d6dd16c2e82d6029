"""Write an entry: clusters as ensembles, with their centres, subsamples and densities."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import ihm
import ihm.analysis
import ihm.dataset
import ihm.dumper
import ihm.location
import ihm.model
import ihm.protocol
import ihm.representation
import ihm.restraint

from ensemblage.formats.ihmcif.linkers import descriptor
from ensemblage.formats.ihmcif.molecules import asym_units, fill_model, part, segments, stretches
from ensemblage.formats.ihmcif.records import CrossLinks, IhmCluster, IhmEntry, IhmSite, Program
from ensemblage.formats.ihmcif.spelling import plain_text

Units = Sequence[ihm.AsymUnit]


class _Beside(ihm.location.Repository):
    """Files that lie beside the entry. `ihm` would name them from the working directory."""

    reference_type = "Supplementary Files"


def _location(folder: Path, name: str, details: str) -> ihm.location.OutputFileLocation:
    kind, details = Path(name).suffix[1:].upper(), plain_text(details)
    location = ihm.location.OutputFileLocation(name, _Beside(None), details, file_format=kind)
    location.file_size = (folder / name).stat().st_size
    return location


def _restraint(data: CrossLinks, units: Units) -> ihm.restraint.CrossLinkRestraint:
    dataset = ihm.dataset.CXMSDataset(None, details=plain_text(data.details))
    restraint = ihm.restraint.CrossLinkRestraint(dataset, descriptor(data.linker))
    bound = ihm.restraint.UpperBoundDistanceRestraint(data.length)

    def residue(site: IhmSite) -> Any:
        return units[site.chain].entity.residue(site.place)

    for alternatives in data.links:
        measured: dict[tuple, ihm.restraint.ExperimentalCrossLink] = {}
        for one, other in alternatives:
            # Copies of a protein are one entity, and so one identification.
            key = tuple((id(units[site.chain].entity), site.place) for site in (one, other))
            if key not in measured:
                measured[key] = ihm.restraint.ExperimentalCrossLink(residue(one), residue(other))
            restraint.cross_links.append(
                ihm.restraint.ResidueCrossLink(
                    measured[key],
                    units[one.chain],
                    units[other.chain],
                    bound,
                    psi=data.psi,
                    sigma1=data.sigma,
                    sigma2=data.sigma,
                    restrain_all=len(alternatives) == 1,
                )
            )
        restraint.experimental_cross_links.append(list(measured.values()))
    return restraint


def _protocol(
    system: ihm.System, entry: IhmEntry, assembly: ihm.Assembly
) -> tuple[ihm.protocol.Protocol, ihm.analysis.Step]:
    """Return the protocol, and its last step, which made the clusters."""

    @cache
    def software(program: Program) -> ihm.Software:
        name, version, location = program
        system.software.append(
            ihm.Software(name, "integrative modeling", None, location, version=version)
        )
        return system.software[-1]

    datasets = [restraint.dataset for restraint in system.restraints]
    data = ihm.dataset.DatasetGroup(datasets) if datasets else None
    protocol, analysis = ihm.protocol.Protocol("Modeling"), ihm.analysis.Analysis()
    # The dictionary wants a step of sampling, even where nothing is known of it.
    step = entry.sampling
    protocol.steps.append(
        ihm.protocol.Step(
            assembly,
            data,
            entry.method or ihm.unknown,
            name="Sampling",
            num_models_begin=step.before if step else ihm.unknown,
            num_models_end=step.after if step else ihm.unknown,
            software=software(step.program) if step else None,
            description=step.details if step else None,
            multi_scale=ihm.unknown,
            ensemble=True,
        )
    )
    for step, kind, feature in (
        (entry.filtering, ihm.analysis.FilterStep, "energy/score"),
        (entry.clustering, ihm.analysis.ClusterStep, "RMSD"),
    ):
        if step:
            about = {"software": software(step.program), "details": plain_text(step.details or "")}
            analysis.steps.append(kind(feature, step.before, step.after, assembly, data, **about))
    protocol.analyses.append(analysis)
    return protocol, analysis.steps[-1]


def _ensemble(
    folder: Path, entry: IhmEntry, cluster: IhmCluster, units: Units, group: Any, step: Any
) -> ihm.model.Ensemble:
    a, b = cluster.sizes
    frames = f"Models of {cluster.name}: {a} of sample A, then {b} of sample B"
    ensemble = ihm.model.Ensemble(
        group,
        a + b,
        post_process=step,
        clustering_method="Density based threshold-clustering",
        clustering_feature="RMSD",
        name=cluster.name,
        precision=cluster.precision,
        file=_location(folder, cluster.models_file, frames),
        details=cluster.details,
        superimposed=True,
    )
    ensemble.subsamples += [
        ihm.model.IndependentSubsample(f"{cluster.name} sample {name}", size)
        for name, size in zip("AB", cluster.sizes, strict=True)
    ]
    for density in cluster.densities:
        file = _location(folder, density.file, f"Density of {density.name} in {cluster.name}")
        ensemble.densities += [
            ihm.model.LocalizationDensity(file, part(unit, first, last))
            for chain, unit in zip(entry.chains, units, strict=True)
            for first, last in stretches(chain.spans[density.beads[chain.beads]])
        ]
    return ensemble


def write_entry(path: Path, entry: IhmEntry, folder: Path) -> None:
    """Write the entry. The files that it names must exist, under `folder`."""
    system = ihm.System(
        plain_text(entry.title or "") or ihm.unknown, model_details=plain_text(entry.details)
    )
    units = asym_units(system, entry)
    pairs = list(zip(entry.chains, units, strict=True))
    assembly = ihm.Assembly(
        [part(unit, *span) for chain, unit in pairs for span in stretches(chain.spans)],
        name="Modeled assembly",
    )
    representation = ihm.representation.Representation(
        [segment for chain, unit in pairs for segment in segments(entry, chain, unit)]
    )
    system.restraints += [_restraint(data, units) for data in entry.crosslinks]
    protocol, clustering = _protocol(system, entry, assembly)
    groups = []
    for cluster in entry.clusters:
        model = ihm.model.Model(assembly, protocol, representation, f"Centre of {cluster.name}")
        fill_model(model, entry, units, cluster.centre)
        group = ihm.model.ModelGroup([model], name=cluster.name)
        # The model with the most neighbours. The dictionary has this spelling.
        group.representatives.append(
            ihm.model.ModelRepresentative(model, "other selction criteria")
        )
        groups.append(group)
        system.ensembles.append(_ensemble(folder, entry, cluster, units, group, clustering))
    system.state_groups.append(ihm.model.StateGroup([ihm.model.State(groups)]))
    with path.open("w", encoding="ascii", errors="xmlcharrefreplace") as file:
        ihm.dumper.write(file, [system])
