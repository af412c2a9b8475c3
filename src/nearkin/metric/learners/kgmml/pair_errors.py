"""How KGMML judges marked pairs: by its own solve, on a few of the landmarks."""

from nearkin.metric.core.kernel_choice import KernelChoice, Sample
from nearkin.metric.doubt.marks import Judge
from nearkin.metric.learners.kgmml.recipe import Recipe
from nearkin.numerics.arrays import Array, evenly_spaced
from nearkin.numerics.kernels.features import nystroem
from nearkin.numerics.linalg.discriminant import pair_discriminant
from nearkin.numerics.linalg.scatter import Scatter

_LANDMARKS = 500


def pair_judge(kernel: KernelChoice, sample: Sample, recipe: Recipe) -> Judge:
    geometry, joining = recipe.geometry, recipe.joining
    few, positions = (
        evenly_spaced(each, _LANDMARKS) for each in (sample.landmarks, sample.positions)
    )
    values = kernel.values(few, positions)

    def solve(scatter: Scatter) -> Array:
        subspace = pair_discriminant(scatter, geometry.ridge, geometry.rank)
        return subspace.mean(geometry.rank, geometry.t)

    columns = None if joining is None else joining.columns
    return Judge(nystroem(values, values(few)), solve, columns)
