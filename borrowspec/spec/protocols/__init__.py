"""Resolves a spec with several arms or with groups into a master protocol."""
