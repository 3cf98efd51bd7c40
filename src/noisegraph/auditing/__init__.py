"""Finding the wrong labels in a user's graph.

`scoring` estimates each node's class without using its label, `findings` ranks and flags the labels,
and `result`, `output` and `page` present them.
"""

from noisegraph.auditing.api import audit
from noisegraph.auditing.result import Audit

__all__ = ["Audit", "audit"]
