"""Arguments, progress and terminal summaries. No science."""
