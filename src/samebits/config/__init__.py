"""What to compute (params.yaml, recipes) and where results go."""
