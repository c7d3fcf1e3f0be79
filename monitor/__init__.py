"""A streaming anomaly monitor."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.detector import Detector

__all__ = ["Detector"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # Imported on use, so that the command line does not wait for numba.
    if name == "Detector":
        from monitor.detector import Detector

        return Detector
    raise AttributeError(f"module 'monitor' has no attribute {name!r}")
