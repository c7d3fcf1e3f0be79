"""Creating, filling and reading topics with kafka-python, a client independent of the product's."""

import json
import uuid
from contextlib import closing

from tests.support.command import wait_for


class Client:
    replicas = 1

    def __init__(self, address):
        self.address, self.servers = address, address.split(",")
        self._admin = self._producer = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect()

    @property
    def admin(self):
        from kafka import KafkaAdminClient

        self._admin = self._admin or KafkaAdminClient(bootstrap_servers=self.servers)
        return self._admin

    @property
    def producer(self):
        from kafka import KafkaProducer

        self._producer = self._producer or KafkaProducer(
            bootstrap_servers=self.servers, linger_ms=5, batch_size=1 << 18
        )
        return self._producer

    def disconnect(self):
        for client in filter(None, (self._admin, self._producer)):
            client.close()
        self._admin = self._producer = None

    def is_serving(self):
        from kafka.errors import KafkaError

        try:
            return "any" in self.admin.list_group_offsets("any")
        except KafkaError:
            return False

    def short_sessions(self):
        """Client settings with which a killed worker is missed as soon as this broker allows."""
        from kafka.admin import ConfigResource

        node, name = self.admin.describe_cluster()["brokers"][0], "group.min.session.timeout.ms"
        resource = ConfigResource("broker", str(node["broker_id"]), [name])
        (found,) = self.admin.describe_configs([resource], config_filter="all")["broker"].values()
        least = int(found[name]["value"])
        return {"session.timeout.ms": max(least, 1500), "heartbeat.interval.ms": 100}

    def limit_producers(self, client_id, bytes_per_second):
        from kafka.protocol.admin.client_quotas import AlterClientQuotasRequest as Request

        entry, manager = Request.EntryData, self.admin._manager
        who = entry.EntityData(entity_type="client-id", entity_name=client_id)
        limit = entry.OpData(key="producer_byte_rate", value=float(bytes_per_second), remove=False)
        request = Request(entries=[entry(entity=[who], ops=[limit])], validate_only=False)

        async def ask():
            return await manager.send(request)

        assert [each.error_code for each in manager.run(ask).entries] == [0]

    def url(self, topic):
        return f"kafka://{self.address}/{topic}"

    def create(self, name=None, partitions=1, configs=None):
        """Create a topic and return its name, by default one that no other test uses."""
        name = name or f"test-{uuid.uuid4().hex[:12]}"
        shape = {"num_partitions": partitions, "replication_factor": self.replicas}
        shape["configs"] = configs or {}
        self.admin.create_topics({name: shape}, wait_for_metadata=True)
        return name

    def produce(self, topic, values, key=None, partition=None, timestamp_ms=None):
        """Send bytes, None, or anything else as JSON. An option is a value or a function of one."""
        sent = []
        for value in values:
            name, where, when = (
                option(value) if callable(option) else option
                for option in (key, partition, timestamp_ms)
            )
            raw = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            name = name.encode() if isinstance(name, str) else name
            sent.append(self.producer.send(topic, raw, name, partition=where, timestamp_ms=when))
        self.producer.flush()
        assert all(delivery.succeeded() for delivery in sent)

    def messages(self, topic, isolation="read_committed"):
        """All that the topic holds now, partition by partition. Nothing if it does not exist."""
        from kafka import KafkaConsumer, TopicPartition

        options = {"isolation_level": isolation, "allow_auto_create_topics": False}
        reader = KafkaConsumer(bootstrap_servers=self.servers, fetch_max_wait_ms=20, **options)
        with closing(reader):
            if topic not in reader.topics():
                return []
            partitions = [TopicPartition(topic, n) for n in reader.partitions_for_topic(topic)]
            reader.assign(partitions)
            reader.seek_to_beginning()
            ends, found = reader.end_offsets(partitions), []
            while any(reader.position(partition) < end for partition, end in ends.items()):
                for messages in reader.poll(timeout_ms=50, max_records=10_000).values():
                    found += messages
        return sorted(found, key=lambda message: (message.partition, message.offset))

    def read(self, topic, at_least=0):
        """The topic's committed values, decoded from JSON, once there are `at_least` of them."""
        found = []

        def enough():
            found[:] = self.messages(topic)
            return len(found) >= at_least

        wait_for(enough)
        return [json.loads(message.value) for message in found]

    def hanging(self, *topics):
        """Where open transactions begin, by partition."""
        from kafka import TopicPartition

        partitions = [
            TopicPartition(topic["name"], partition["partition_index"])
            for topic in self.admin.describe_topics(list(topics))
            for partition in topic["partitions"]
        ]
        return {
            at: producer.current_transaction_start_offset
            for at, state in self.admin.describe_producers(partitions).items()
            for producer in state.active_producers
            if producer.current_transaction_start_offset >= 0
        }
