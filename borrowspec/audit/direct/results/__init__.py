"""The results of `analyze`, again."""
