"""Reviews as issues in the beads tracker."""
