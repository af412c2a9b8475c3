"""A linear adapter, trained by the supervised contrastive loss (Khosla et al. 2020)."""

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

TEMPERATURE, RATE = 0.1, 1e-3


class ContrastiveAdapter:
    """A square matrix that starts as the identity and takes full-batch steps of Adam."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def fit(self, X: np.ndarray, y: np.ndarray) -> "ContrastiveAdapter":
        X, self.W_ = X.astype(np.float32), np.eye(X.shape[1], dtype=np.float32)
        mean, square = np.zeros_like(self.W_), np.zeros_like(self.W_)
        for step in range(1, self.steps + 1):
            slope = contrastive_loss(self.W_, X, y)[1]
            mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
            self.W_ -= RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return normalize(X @ self.W_)


def contrastive_loss(W: np.ndarray, X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss of the rows of X @ W at unit length, and its gradient in W."""
    Z, lengths = normalize(X @ W, return_norm=True)
    is_own, logits = np.eye(len(y), dtype=bool), Z @ Z.T / TEMPERATURE
    alike = ((y[:, None] == y) & ~is_own).astype(X.dtype)
    targets = normalize(alike, "l1") / len(y)
    log_p = special.log_softmax(np.where(is_own, -1e9, logits), axis=1)
    by_logit = np.exp(log_p) * targets.sum(axis=1, keepdims=True) - targets
    by_Z = (by_logit + by_logit.T) @ Z / TEMPERATURE
    by_row = (by_Z - Z * (by_Z * Z).sum(axis=1, keepdims=True)) / lengths[:, None]
    return -float((targets * log_p).sum()), X.T @ by_row
