"""A Confluent Schema Registry. Nothing raised or shown here holds its login."""

import re
import ssl
from collections.abc import Callable
from typing import TypeVar

from monitor.clients.http import Endpoint, answered, cause, login
from monitor.config.paging import url_fault
from monitor.core.errors import ConfigError, InputError

try:
    from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
except ImportError:
    raise ConfigError("Avro needs an extra: pip install 'anomaly-monitor[avro]'") from None

RETRIES = 7
_SCHEMA_NOT_FOUND = 40403

T = TypeVar("T")


class SchemaRegistry:
    def __init__(self, url: str | None, retries: int | None = None) -> None:
        if not url:
            raise ConfigError("Avro messages need --schema-registry http://HOST:PORT")
        if fault := url_fault(url.strip()):
            raise ConfigError(f"schema_registry {fault}")
        self.name, trusted = Endpoint(url).name, ssl.get_default_verify_paths()
        config = {
            "url": re.sub(
                r"(?i)^http(s?)://([^/]*@)?", lambda m: f"http{m[1].lower()}://", url.strip()
            ),
            "basic.auth.user.info": login(url, "utf-8") or ":",
            "ssl.ca.location": trusted.cafile or trusted.capath,
            "timeout": 5,
            "max.retries": RETRIES if retries is None else retries,
        }
        self._client = SchemaRegistryClient(config)

    def ask(self, question: Callable[[SchemaRegistryClient], T]) -> T | None:
        """Return None if the registry says that it has no such schema; a proxy's 404 does not."""
        # It would keep a bad answer too.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        try:
            return question(self._client)
        except SchemaRegistryError as error:
            if error.error_code == _SCHEMA_NOT_FOUND:
                return None
            problem = answered(error.http_status_code)
        except (ValueError, LookupError, TypeError, AttributeError):
            problem = "it does not answer as one"
        except Exception as error:  # Those of its HTTP library, which differs between releases.
            problem = cause(error)
        raise InputError(f"the Schema Registry at {self.name} failed: {problem}; check its URL")
