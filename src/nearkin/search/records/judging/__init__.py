"""From the comparisons of a pair to the probability that it is a match."""
