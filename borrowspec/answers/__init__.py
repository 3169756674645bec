"""What the methods of a model return. Each can be shown in a notebook, plotted and pickled."""
