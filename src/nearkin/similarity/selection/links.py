"""How many of a graph's weights count as links."""

from nearkin.numerics.arrays import Sparse
from nearkin.numerics.graph.spectral import strongest_links

LINKS = 7
"""How many of each row's largest weights a graph keeps by default."""


def mutual_share(weights: Sparse, n_links: int) -> float:
    """The share of the rows' strongest links that the other row returns."""
    links = strongest_links(weights, n_links) > 0
    return float((links * links.T).sum() / max(links.sum(), 1))
