"""NMR structure calculation: independent runs, annealed models, and the verdict on them."""
