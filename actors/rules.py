"""The built-in rules, in the order in which `consolidate` asks them. A new decider is added here."""

from ebbtide.actors import cluster, decay, merge, promote, relate, revise, rewind

# Any order gives a sound result. This one needs the fewest rounds.
RULES = (merge.RULE, revise.RULE, cluster.RULE, relate.RULE, promote.RULE, rewind.RULE, decay.RULE)
