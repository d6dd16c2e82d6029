"""The parts of `infer`: its settings, its store, the sampling loop, the verdict, the summary."""
