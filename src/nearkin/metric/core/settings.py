"""What a user may ask of the regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.inputs.validation import is_auto, seeded


@dataclass(frozen=True)
class Settings:
    """`KGMML`'s parameters of these names, checked. `landmarks` is a matrix or None."""

    kernel: Any = "auto"
    gamma: Any = "auto"
    scaling: Any = "auto"
    ridge: Any = "auto"
    blend: Any = "auto"
    n_landmarks: Any = "auto"
    landmarks: Any = None
    solver: str = "auto"
    robust: Any = "auto"
    degree: int = 3
    coef0: float = 1.0
    random_state: Any = 0
    verbose: bool = False

    def rng(self) -> np.random.Generator:
        """Each step starts its own stream, so that skipping one leaves the others as they are."""
        return seeded(self.random_state)

    @property
    def learns_kernel(self) -> bool:
        """Whether classes or numbers get a learned kernel, and not one that is named or given."""
        return all(map(is_auto, (self.kernel, self.gamma, self.blend)))

    @property
    def acts_on_label_errors(self) -> bool:
        return is_auto(self.ridge) if is_auto(self.robust) else bool(self.robust)
