"""Top-N recommendation from a learned item similarity, and its evaluation."""

from nearkin.recommend.evaluation import evaluate, leave_one_out, random_split, time_split
from nearkin.recommend.orders import net_orders

__all__ = ["evaluate", "leave_one_out", "net_orders", "random_split", "time_split"]
