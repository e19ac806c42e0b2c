"""Running measurements: the executor, its passes and routes, and what they cost."""

from qknn_core.execution.accounting.budget import shot_cap
from qknn_core.execution.accounting.plan import Plan, plan_of
from qknn_core.execution.accounting.usage import Usage, track
from qknn_core.execution.config import RunConfig
from qknn_core.execution.executor import Executor
from qknn_core.execution.noise import Noise

__all__ = ["Executor", "Noise", "Plan", "RunConfig", "Usage", "plan_of", "shot_cap", "track"]
