"""The parts of `select`: finding runs, criteria, frames, and the result folder."""
