"""What `analyze` and `design` give: frozen, typed objects that serialise to the documented JSON."""
