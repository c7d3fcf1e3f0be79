"""Which client settings a cluster gets, and Amazon MSK's IAM login."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from monitor.clients.kafka.address import SCHEME, Address, parse_address, parse_servers
from monitor.config import Settings
from monitor.config.running import KafkaSettings
from monitor.core.errors import ConfigError
from monitor.core.files import url_scheme

MSK_MECHANISM = "AWS_MSK_IAM"
_MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")
_REGION_KEY = "aws.region"
_MSK_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def cluster_settings(
    address: Address, settings: Settings, advertised: Callable[[Address], str]
) -> KafkaSettings:
    """The login under `kafka:` goes to one cluster alone: the first that the settings name.

    `advertised` gives that cluster's brokers, since `address` may name another of them.
    """
    kafka, owner = settings.kafka, _main_cluster(settings) or address
    if entry := _entry(address, kafka):
        return entry
    main, kept = _entry(owner, kafka) or kafka, _without_login(kafka)
    if main == kept or address.shares_broker(owner.servers):
        return main
    return main if address.shares_broker(advertised(owner)) else kept


def is_login_withheld(address: Address, settings: Settings, chosen: KafkaSettings) -> bool:
    kafka = settings.kafka
    return kafka != chosen == _without_login(kafka) and not _entry(address, kafka)


def _entry(address: Address, kafka: KafkaSettings) -> KafkaSettings | None:
    entries = kafka.kafka_clusters.items()
    own = (entry for servers, entry in entries if address.shares_broker(parse_servers(servers)))
    return next((replace(kafka, kafka=entry) for entry in own), None)


def _main_cluster(settings: Settings) -> Address | None:
    def on_kafka(*named: str | None) -> list[Address]:
        return [parse_address(each) for each in named if each and url_scheme(each) == SCHEME]

    running = settings.running
    # Beside an input that needs none, a login can only be meant for a target.
    targets = on_kafka(*running.alerts, running.rejects) if running.input else []
    targets = [each for each in targets if not _entry(each, settings.kafka)]
    return next(iter(on_kafka(running.input) + targets + on_kafka(*settings.addresses)), None)


def _without_login(kafka: KafkaSettings) -> KafkaSettings:
    kept = {k: v for k, v in kafka.kafka.items() if not k.startswith(("sasl.", _REGION_KEY))}
    if "security.protocol" in kept:
        kept["security.protocol"] = re.sub("(?i)^sasl_", "", str(kept["security.protocol"]))
    return replace(kafka, kafka=kept)


class MskLogin:
    """Tokens from AWS's own signer, which finds credentials as every AWS tool does."""

    def __init__(self, given: Mapping[str, Any], servers: str) -> None:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider  # type: ignore[import-untyped]
        except ImportError:
            raise ConfigError(
                f"{MSK_MECHANISM} needs: pip install 'anomaly-monitor[msk]'"
            ) from None
        self._signer = MSKAuthTokenProvider
        self.why_no_token = "cannot sign a login for Amazon MSK: AWS credentials are slow to come"
        """librdkafka does not pass the signer's error on."""
        self._region = (
            given.get(_REGION_KEY)
            or next(iter(_MSK_HOST.findall(servers)), None)
            or os.environ.get("AWS_REGION")
            or os.environ.get("AWS_DEFAULT_REGION")
        )
        if not self._region:
            raise ConfigError(f"{MSK_MECHANISM} needs a region; set {_REGION_KEY} under kafka:")
        rest = {k: v for k, v in given.items() if k not in (*_MECHANISM_KEYS, _REGION_KEY)}
        self.settings = {"security.protocol": "sasl_ssl", **rest}
        self.settings |= {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": self.token}

    @staticmethod
    def is_wanted(given: Mapping[str, Any]) -> bool:
        return any(str(given.get(key)).upper() == MSK_MECHANISM for key in _MECHANISM_KEYS)

    def token(self, _: str | None = None) -> tuple[str, float]:
        """With its expiry, in seconds since 1970."""
        try:
            token, expiry = self._signer.generate_auth_token(self._region)
        except Exception as error:
            # The signer takes it for granted that credentials were found.
            cause = "no AWS credentials were found" if isinstance(error, AttributeError) else error
            self.why_no_token = f"cannot sign a login for Amazon MSK: {cause}"
            raise
        return token, expiry / 1000
