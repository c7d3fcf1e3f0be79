"""Settings, from flags, `MONITOR_*` variables and a YAML file, in that order of precedence."""

from monitor.config.load import Settings, load_settings

__all__ = ["Settings", "load_settings"]
