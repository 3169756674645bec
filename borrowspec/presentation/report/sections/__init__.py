"""One module to a section. Its `build` gives the template of the same name what it prints, or None to leave it out."""
