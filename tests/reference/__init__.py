"""The brute-force reference: the definitions of docs/method.md as plain code. It shares only preprocessing
and the quantifier formulas with the engine.
"""

from tests.reference.mining import ReferenceHypothesis, ReferenceResult, mine_reference
from tests.reference.random_tasks import (
    FEATURES,
    generate_case,
    generate_implied_flags_case,
    generate_nonempty_case,
)

__all__ = [
    "FEATURES",
    "ReferenceHypothesis",
    "ReferenceResult",
    "generate_case",
    "generate_implied_flags_case",
    "generate_nonempty_case",
    "mine_reference",
]
