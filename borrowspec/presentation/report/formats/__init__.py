"""CommonMark to each format. A module is named after its files' ending, and its `convert` gives their bytes."""
