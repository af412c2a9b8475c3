"""Top-N recommendation from a learned item similarity, and its evaluation."""

from nearkin.recommend.comparison import compare
from nearkin.recommend.evaluation import evaluate, leave_one_out, random_split, time_split
from nearkin.recommend.usage.orders import net_orders

__all__ = ["compare", "evaluate", "leave_one_out", "net_orders", "random_split", "time_split"]
