"""report.html and its figures. This layer shows what the workflows found, and decides nothing."""
