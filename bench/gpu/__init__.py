"""Packs graphopt for a GPU machine with no network, and tests and times it there. See docs/gpu.md."""
