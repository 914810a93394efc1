"""`discover`, `run` and `report`, as their users meet them."""
