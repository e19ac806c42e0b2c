"""Array arithmetic that every layer shares: ranking and the tie rule, outcomes, and blocks of states."""
