"""The `auto` detector, in three stages. docs/auto.md describes them.

1. The `reference` says what value and σ are normal now.
2. Ten `views` of the reading each give a z.
3. The `judgement` sets each view's tolerance from its `context`, and scores the worst.
"""

from monitor.detect.detectors.auto.scorer import Auto

__all__ = ["Auto"]
