"""The equations about all the arms or groups of a master protocol together."""
