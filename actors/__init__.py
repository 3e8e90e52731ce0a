"""The actors: the writer, and the deciders that propose to it. Each decider is one file here."""
