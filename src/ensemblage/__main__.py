"""`python -m ensemblage`."""

from ensemblage.cli.main import main

raise SystemExit(main())
