"""Results to documents: one set of templates writes CommonMark, and pandoc turns that into each format."""
