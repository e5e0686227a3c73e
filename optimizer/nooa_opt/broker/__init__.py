"""Every model call passes here: models, keys, prices, the budget and replay."""
