"""The `hotelling` detector: the numeric columns of a record, scored together."""

from monitor.detect.detectors.hotelling.scorer import Hotelling

__all__ = ["Hotelling"]
