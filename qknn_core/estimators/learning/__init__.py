"""`learn=True`: train a scale for each feature, and any weights that the encoder declares."""
