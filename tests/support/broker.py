"""A real Apache Kafka broker, which tests and benchmarks start themselves.

Its jars come from Maven Central once, into the user's cache. `MONITOR_TEST_KAFKA=host:port` names
a running broker to use instead. `python -m tests.support.broker` runs one until Ctrl-C.
"""

import fcntl
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.broker_client import Client
from tests.support.command import free_port, wait_for

KAFKA_VERSION = "4.4.0"
USER, PASSWORD = "monitor", "correct-horse-battery"

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>monitor</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_JVM_FLAGS = [
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.cleaner.backoff.ms": 1000,
    "log.index.size.max.bytes": 1 << 20,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 6000,
}


class BrokerUnavailableError(Exception):
    """This machine cannot run a broker."""


class Broker(Client):
    """One node on loopback, with its data in `folder`. Use it in a `with` block.

    With `secure`, it also listens on `secure_address` for TLS with SASL/PLAIN: trust
    `certificate`, and log in as `USER` with `PASSWORD`, who may do only what ACLs allow.
    `settings` are broker properties, and `plugins` is a folder of Java sources for them to name.
    """

    def __init__(self, folder, *, secure=False, settings=None, cluster_id=None, plugins=None):
        super().__init__(f"127.0.0.1:{free_port()}")
        self.folder = Path(folder)
        self.secure_address = f"127.0.0.1:{free_port()}" if secure else None
        self.certificate = self.folder / "broker.crt"
        classes = f"{_jars()}/*"
        if plugins:
            if not shutil.which("javac"):
                raise BrokerUnavailableError("a broker's plugin needs a JDK (javac)")
            sources = Path(plugins).glob("*.java")
            subprocess.run(["javac", "-proc:none", "-cp", classes, *sources], check=True)
            classes += f":{plugins}"
        self._java = ["java", *_JVM_FLAGS, "-cp", classes]
        self._properties = self.folder / "server.properties"
        self._process = None
        self.folder.mkdir(parents=True, exist_ok=True)
        self._configure(settings or {})
        cluster_id = cluster_id or secrets.token_urlsafe(16)
        storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
        _call(*self._java, *storage, "--config", self._properties)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def launch(self):
        with (self.folder / "broker.log").open("ab") as log:
            command = [*self._java, "kafka.Kafka", self._properties]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def start(self):
        self.launch()
        try:
            wait_for(self.answers, timeout=180)
        except BaseException:
            self.stop()
            raise

    def stop(self, how=signal.SIGKILL):
        self.send_signal(how)
        self.disconnect()
        self._process.wait()

    def send_signal(self, number):
        self._process.send_signal(number)

    def restart(self, how=signal.SIGTERM):
        """Come back with the same address and data."""
        self.stop(how)
        self.start()

    def answers(self):
        assert self._process.poll() is None, (self.folder / "broker.log").read_text()
        host, port = self.address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0 and self.is_serving()

    def _configure(self, settings):
        node = settings.get("node.id", 1)
        voters = settings.get("controller.quorum.voters", f"1@127.0.0.1:{free_port()}")
        controller = dict(voter.split("@") for voter in voters.split(","))[str(node)]
        listeners = f"PLAINTEXT://{self.address}"
        if self.secure_address:
            listeners += f",SASL_SSL://{self.secure_address}"
            settings = self._security() | settings
        properties = _ONE_NODE | {
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "controller.quorum.voters": voters,
            "log.dirs": self.folder / "data",
            **settings,
        }
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))

    def _security(self):
        store = self.folder / "broker.p12"
        key = ["-keystore", store, "-storepass", "test-only", "-alias", "broker"]
        subject = ["-dname", "CN=localhost", "-ext", "SAN=ip:127.0.0.1,dns:localhost"]
        _call("keytool", "-genkeypair", "-keyalg", "EC", *key, *subject)
        _call("keytool", "-exportcert", "-rfc", *key, "-file", self.certificate)
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        return {
            "ssl.keystore.location": store,
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.password": "test-only",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
            # It takes unsigned JSON web tokens.
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{login} user_{USER}="{PASSWORD}";',
        }


class ThreeBrokers(Client):
    """A cluster whose topics have three replicas, of which two must be in sync."""

    replicas = 3

    def __init__(self, folder):
        shared = {
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{free_port()}" for n in (1, 2, 3)),
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
        }
        name = secrets.token_urlsafe(16)
        self.nodes = [
            Broker(Path(folder, str(n)), settings=shared | {"node.id": n}, cluster_id=name)
            for n in (1, 2, 3)
        ]
        super().__init__(",".join(node.address for node in self.nodes))

    def __enter__(self):
        with ExitStack() as stack:
            for node in self.nodes:
                node.launch()
                stack.callback(node.stop)
            wait_for(lambda: all(node.answers() for node in self.nodes), timeout=180)
            self._stop = stack.pop_all().close
        return self

    def __exit__(self, *_):
        self.disconnect()
        self._stop()

    def partitions(self, *topics):
        found = self.admin.describe_topics(list(topics) or None)
        return [partition for topic in found for partition in topic["partitions"]]

    def is_in_sync(self):
        return all(len(partition["isr_nodes"]) == 3 for partition in self.partitions())

    def transaction_coordinator(self):
        (partition,) = self.partitions("__transaction_state")
        return self.nodes[partition["leader_id"] - 1]


def _jars():
    if not shutil.which("java"):
        raise BrokerUnavailableError("a Kafka broker needs Java 17 or later")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "anomaly-monitor"
    jars = cache / f"kafka-{KAFKA_VERSION}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            _download(jars)
    return jars


def _download(jars):
    if not shutil.which("mvn"):
        raise BrokerUnavailableError("fetching the Kafka broker needs Maven (mvn)")
    with tempfile.TemporaryDirectory(dir=jars.parent) as draft:
        pom = Path(draft, "pom.xml")
        pom.write_text(_POM)
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
        _call("mvn", "--quiet", "--batch-mode", "--file", pom, *goal)
        Path(draft, "jars").rename(jars)


def _call(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BrokerUnavailableError(f"{command[0]} failed: {(done.stdout + done.stderr)[-1000:]}")


@contextmanager
def any_broker():
    """The broker named in `MONITOR_TEST_KAFKA`, or else a new one."""
    if address := os.environ.get("MONITOR_TEST_KAFKA"):
        with Client(address) as client:
            yield client
    else:
        with tempfile.TemporaryDirectory() as folder, Broker(folder) as started:
            yield started


@contextmanager
def or_skip():
    try:
        yield
    except BrokerUnavailableError as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def broker():
    """A broker shared by all tests: see `Client` for what it offers."""
    with or_skip(), any_broker() as shared:
        yield shared


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    """A broker that one test module may restart, and that also speaks TLS with SASL."""
    with or_skip(), Broker(tmp_path_factory.mktemp("broker"), secure=True) as started:
        yield started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as running:
        print(running.address, flush=True)
        signal.sigwait({signal.SIGINT, signal.SIGTERM})
