"""From a graph to clusters: one measure of a partition, its candidates, and their average."""
