"""What work costs: usage, budgets and plans."""
