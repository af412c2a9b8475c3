"""An average of radial kernels, each with its own scaling of the columns."""

from dataclasses import dataclass

from nearkin.numerics.arrays import Array, Rows
from nearkin.numerics.distances import BlockFunction
from nearkin.numerics.kernels.functions import Kernel
from nearkin.numerics.scaling import Scaler, Scaling, fit_scaler


@dataclass(frozen=True)
class Member:
    """One kernel of a blend, by `KGMML`'s parameters of these names. The shares add up to 1."""

    kernel: str
    gamma: float
    scaling: Scaling
    share: float


@dataclass(frozen=True)
class BlendedKernel:
    """Members whose scalings have been fitted. It takes rows as they are."""

    members: tuple[Member, ...]
    scalers: tuple[Scaler, ...]

    name = "blend"
    is_positive = True

    @classmethod
    def fitted(cls, members: tuple[Member, ...], X: Rows) -> "BlendedKernel":
        return cls(members, tuple(fit_scaler(X, member.scaling) for member in members))

    def to(self, Y: Rows) -> BlockFunction:
        """The function X -> k(X, Y), for one block of rows."""
        parts = [
            (member.share, scaler, Kernel(member.kernel, member.gamma).to(scaler(Y)))
            for member, scaler in zip(self.members, self.scalers, strict=True)
        ]

        def block(X: Rows) -> Array:
            total = None
            for share, scaler, kernel in parts:
                values = kernel(scaler(X))
                values *= share
                if total is None:
                    total = values
                else:
                    total += values
            assert total is not None
            return total

        return block
