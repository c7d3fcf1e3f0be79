# docker compose up --build --scale monitor=3. See docs/stack.md.
name: monitor

x-product: &product
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-timing: &timing
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  kafka:
    # 4.3.1 and 4.4.0 can leave a transaction open after a crash (KAFKA-20734).
    image: &kafka apache/kafka:4.2.1
    restart: unless-stopped
    # Any KAFKA_ setting drops the image's own, so this is the whole set for one KRaft node.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: STACK://:9092,CONTROLLER://:9093,HOST://:29092
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:9092,HOST://127.0.0.1:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:29092:29092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *timing
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]

  topic:
    image: *kafka
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
      --create --if-not-exists --topic readings --partitions 6
    depends_on:
      kafka: {condition: service_healthy}

  feed:
    <<: *product
    command: [demo, --feed, "kafka://kafka:9092/readings"]
    depends_on:
      topic: {condition: service_completed_successfully}

  monitor:
    <<: *product
    command: [run, --config, /etc/monitor/stack.yaml]
    environment: {MONITOR_PAGE_TOKEN: "${MONITOR_PAGE_TOKEN:-}"}
    # The folder, not the file: an editor replaces the file, and the monitor would miss the edit.
    volumes: ["./config:/etc/monitor:ro"]
    # Docker picks a port for each worker: docker compose port monitor 9464
    ports: ["127.0.0.1::9464"]
    stop_grace_period: 30s
    depends_on:
      topic: {condition: service_completed_successfully}
    healthcheck: &monitor-health
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]

  # A second example: Prometheus as the input. With nothing mounted, the exporter sees the host's
  # CPU, memory and load, and its container's disks and network.
  node-exporter:
    image: prom/node-exporter:v1.9.1
    restart: unless-stopped
    cap_drop: [ALL]
    healthcheck:
      <<: *timing
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9100/"]

  monitor-node:
    <<: *product
    command: >-
      run prometheus://prometheus:9090 --config /etc/monitor/node.yaml
      --alertmanager http://alertmanager:9093 --listen 0.0.0.0:9464
    # Its state is kept in its home folder.
    volumes: ["./config:/etc/monitor:ro", "monitor-node:/home/monitor"]
    ports: ["127.0.0.1::9464"]
    stop_grace_period: 30s
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck: *monitor-health

  prometheus:
    image: prom/prometheus:v3.13.2
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://localhost:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./config/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *timing
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.34.0
    restart: unless-stopped
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://localhost:9093
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./config/alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    healthcheck:
      <<: *timing
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9093/-/ready"]

  pager:
    <<: *product
    entrypoint: [python, /etc/alertmanager/pager.py, 0.0.0.0, "8080"]
    volumes: ["./config/alertmanager:/etc/alertmanager:ro"]
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080')"]

  grafana:
    image: grafana/grafana:13.2.0
    restart: unless-stopped
    # Anyone on this machine may look, and nobody can log in with the default password.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/data.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./config/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *timing
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  monitor-node:
  prometheus:
  alertmanager:
  grafana:
