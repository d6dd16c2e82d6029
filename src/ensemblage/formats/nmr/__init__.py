"""NMR restraint and sequence files, read into one set of plain records."""
