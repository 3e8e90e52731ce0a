"""Reading the decision ledger: debates, their arguments, and the agents who made them."""
