"""The vocabulary of events, the policy, and how both are encoded. Nothing here reads or writes a file."""
