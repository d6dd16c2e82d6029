"""What the IHM dictionary, version 1.29, demands of the categories that `export` writes.

A few rules of PDBx/mmCIF are among them. The dictionaries themselves are too large to keep here.
"""

import re

import gemmi

# A mandatory item may be "." where it does not apply, but never "?" or absent.
MANDATORY = {
    "atom_site": "id type_symbol label_atom_id label_comp_id label_asym_id auth_asym_id",
    "chem_comp": "id type",
    "software": "name classification pdbx_ordinal",
    "ihm_chemical_component_descriptor": "id auth_name",
    "ihm_cross_link_list": "id group_id entity_id_1 entity_id_2 comp_id_1 comp_id_2 seq_id_1 "
    "seq_id_2 linker_type dataset_list_id",
    "ihm_cross_link_restraint": "id group_id entity_id_1 entity_id_2 asym_id_1 asym_id_2 comp_id_1 "
    "comp_id_2 seq_id_1 seq_id_2 model_granularity distance_threshold",
    "ihm_dataset_group": "id",
    "ihm_dataset_group_link": "dataset_list_id group_id",
    "ihm_dataset_list": "id data_type database_hosted",
    "ihm_ensemble_info": "ensemble_id num_ensemble_models",
    "ihm_ensemble_sub_sample": "id ensemble_id num_models",
    "ihm_entity_poly_segment": "id entity_id seq_id_begin seq_id_end comp_id_begin comp_id_end",
    "ihm_external_files": "id reference_id content_type",
    "ihm_external_reference_info": "reference_id reference_type reference refers_to",
    "ihm_localization_density_files": "id file_id ensemble_id",
    "ihm_model_group": "id",
    "ihm_model_group_link": "model_id group_id",
    "ihm_model_list": "model_id assembly_id protocol_id representation_id",
    "ihm_model_representation": "id",
    "ihm_model_representation_details": "id representation_id entity_id entity_asym_id",
    "ihm_model_representative": "id model_group_id model_id",
    "ihm_modeling_post_process": "id protocol_id analysis_id step_id",
    "ihm_modeling_protocol": "id num_steps",
    "ihm_modeling_protocol_details": "id protocol_id step_id",
    "ihm_residues_not_modeled": "id model_id entity_id asym_id seq_id_begin seq_id_end "
    "comp_id_begin comp_id_end",
    "ihm_sphere_obj_site": "id entity_id seq_id_begin seq_id_end asym_id Cartn_x Cartn_y Cartn_z "
    "object_radius model_id",
    "ihm_struct_assembly": "id",
    "ihm_struct_assembly_details": "id assembly_id parent_assembly_id entity_id asym_id",
}
# Of the longer lists, only the values that an export has any reason to use.
ALLOWED = {
    "ihm_cross_link_list.linker_type": "EDC|DSS|EGS|BS3|BS2G|DST|sulfo-SDA|sulfo-SMCC|DSSO|DSG|BSP|"
    "BMSO|DHSO|CYS|SDA|DSA|BrdU|LCSDA|CDI|ADH|L-Photo-Leucine|KArGO|BrEtY|DSBU|DSPP|TBDSPP|DMTMM|"
    "PDH|Other",
    "ihm_cross_link_restraint.conditional_crosslink_flag": "ALL|ANY",
    "ihm_cross_link_restraint.model_granularity": "by-residue|by-feature|by-atom",
    "ihm_cross_link_restraint.restraint_type": "harmonic|upper bound|lower bound",
    "ihm_dataset_list.data_type": "CX-MS data|Crosslinking-MS data",
    "ihm_ensemble_info.ensemble_clustering_feature": "RMSD|dRMSD|other",
    "ihm_ensemble_info.ensemble_clustering_method": "Density based threshold-clustering|Other",
    "ihm_ensemble_info.sub_sampling_type": "random|independent|other",
    "ihm_external_files.content_type": "Modeling or post-processing output|Visualization script",
    "ihm_external_files.file_format": "MRC|DCD|CIF|TXT|Other",
    "ihm_external_reference_info.reference_type": "DOI|Supplementary Files",
    "ihm_external_reference_info.refers_to": "File|Archive|Publication|Other",
    "ihm_model_representation_details.model_granularity": "by-atom|by-residue|by-feature",
    "ihm_model_representation_details.model_mode": "rigid|flexible",
    "ihm_model_representation_details.model_object_primitive": "atomistic|sphere",
    "ihm_model_representative.selection_criteria": "medoid|centroid|other selction criteria",
    "ihm_residues_not_modeled.reason": "Other",
    "ihm_modeling_post_process.feature": "energy/score|RMSD|dRMSD|other|none",
    "ihm_modeling_post_process.type": "filter|cluster|rescore|validation|other|none",
}
# The items that point to a parent, by their names in any category of the extension.
PARENTS = {
    r"(entity_)?asym_id(_\d)?": "struct_asym.id",
    r"comp_id_\w+": "entity_poly_seq.mon_id",
    r"seq_id_\w+": "entity_poly_seq.num",
    r"entity_id(_\d)?": "entity.id",
    r"(parent_|struct_)?assembly_id": "ihm_struct_assembly.id",
    r"(ensemble_)?file_id": "ihm_external_files.id",
    "dataset_group_id": "ihm_dataset_group.id",
    "dataset_list_id": "ihm_dataset_list.id",
    "ensemble_id": "ihm_ensemble_info.ensemble_id",
    "entity_poly_segment_id": "ihm_entity_poly_segment.id",
    "linker_chem_comp_descriptor_id": "ihm_chemical_component_descriptor.id",
    "model_group_id": "ihm_model_group.id",
    "model_id": "ihm_model_list.model_id",
    "post_process_id": "ihm_modeling_post_process.id",
    "protocol_id": "ihm_modeling_protocol.id",
    "reference_id": "ihm_external_reference_info.reference_id",
    "representation_id": "ihm_model_representation.id",
    "software_id": "software.pdbx_ordinal",
}


def broken_rules(path):
    """List the items of an entry that break a rule. A category without rules is listed too."""
    block = gemmi.cif.read(str(path)).sole_block()
    # gemmi gives None for "?" and False for ".".
    tables = {n.strip("_."): block.get_mmcif_category(n) for n in block.get_mmcif_category_names()}
    values = {
        f"{name}.{item}": set(column) - {None, False}
        for name, table in tables.items()
        for item, column in table.items()
    }
    broken = [name for name in tables if name.startswith("ihm_") and name not in MANDATORY]
    for name, table in tables.items():
        needed = MANDATORY.get(name, "").split()
        broken += [f"{name}.{item}" for item in needed if None in table.get(item, [None])]
    for item, found in values.items():
        allowed = [set(ALLOWED[item].split("|"))] if item in ALLOWED else []
        allowed += [
            values.get(parent, set())
            for child, parent in PARENTS.items()
            if re.fullmatch(rf"ihm_\w+\.{child}", item)
        ]
        broken += [item] * any(not found <= each for each in allowed)
    return broken
