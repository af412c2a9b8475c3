"""What may be asked of KGMML."""

from typing import Any

from nearkin.inputs.validation import (
    check_kernel,
    check_number,
    check_option,
    check_scaling,
    check_switch,
    is_auto,
)
from nearkin.metric.learners.closed_form import check_pair_rule
from nearkin.numerics.kernels.blend import Member
from nearkin.numerics.scaling import SCALINGS

LEARNED = "learned"


def has_open_part(asked: Any) -> bool:
    """Whether a `KGMML` with these parameters has a linear embedding beside the kernel's."""
    has_columns = asked.kernel != "precomputed" and not callable(asked.kernel)
    return bool(asked.balance != 1 and asked.n_components is not None and has_columns)


def check_kgmml(asked: Any) -> None:
    check_kernel(asked.kernel, asked.gamma, asked.degree, asked.coef0, asked.scaling)
    check_scaling(asked.scaling)
    blend = asked.blend
    if not (isinstance(blend, tuple) and blend and all(isinstance(m, Member) for m in blend)):
        check_option("blend", blend, "auto", None)
    elif is_auto(asked.ridge):
        raise ValueError("With a blend, give the ridge too, such as the ridge_ of its fit.")
    check_number("t", asked.t, "auto", high=1)
    check_number("ridge", asked.ridge, "auto")
    check_number("n_components", asked.n_components, "auto", None, low=1, whole=True)
    check_number("n_landmarks", asked.n_landmarks, "auto", low=1, whole=True)
    if asked.n_components is not None:
        check_number("rank", asked.rank, "auto", low=1, whole=True)
    check_number("detail", asked.detail)
    check_number("balance", asked.balance, "auto", high=1)
    check_number("open_ridge", asked.open_ridge, "auto", None, above=True)
    check_scaling(asked.open_scaling, (*SCALINGS, LEARNED), "open_scaling")
    check_switch("unit_length", asked.unit_length)
    check_switch("robust", asked.robust)
    check_option("solver", asked.solver, "auto", "direct", "iterative")
    if not (has_open_part(asked) or asked.balance in ("auto", 1)):
        raise ValueError(
            f"balance must be 1 at full rank, and for a precomputed kernel or a function; "
            f"got {asked.balance!r}."
        )
    check_pair_rule(asked.pairs, asked.n_neighbors, "auto")
    if asked.landmarks is not None and asked.kernel == "precomputed":
        raise ValueError("With a precomputed kernel, give n_landmarks and not landmarks.")
