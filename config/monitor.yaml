# Every setting, commented out. A value that is shown is the default, unless marked "e.g.".
# Use it with `monitor run -c config/monitor.yaml`; see docs/configuration.md.
# Flags beat MONITOR_* variables, which beat this file. ${NAME} is read from the environment.

# --- Input and output (docs/files.md, docs/kafka.md)

#input: kafka://localhost:9092/sensors   # e.g.; or prometheus://host:port, a file, a glob, or -
#follow: false                           # tail the file
#until_idle: 30s                         # e.g.; stop after this long without input
#state: /var/lib/monitor                 # e.g.; where a file run keeps its position and models
#alerts: alerts.jsonl                    # e.g., or a list; by default stdout, or the topic <input>.alerts
#rejects: rejects.jsonl                  # e.g.; by default they are counted and logged

# --- Kafka (docs/kafka.md)

#group: monitor
#partitioning: auto                      # or keyed, merged, rekey
#merge_wait: 500ms
#rekey_partitions: 12
#state_topic: monitor-state              # e.g.
#kafka:                                  # e.g.; any librdkafka setting
#  security.protocol: SASL_SSL
#  sasl.mechanism: PLAIN
#  sasl.username: monitor
#  sasl.password: ${KAFKA_PASSWORD}
#kafka_clusters:                         # e.g.; the same, for a target on another cluster
#  central:9093: {security.protocol: SSL}

# --- Prometheus (docs/prometheus.md). A running monitor picks up changes to the queries.

#queries:                                # e.g.; with input: prometheus://localhost:9090
#  requests: sum by (job) (rate(http_requests_total[5m]))
#step: 1m
#delay: 30s                              # how long to wait for late samples
#prometheus_token: ${PROMETHEUS_TOKEN}   # e.g.; a bearer token
#prometheus_token_file: /run/secrets/token  # e.g.; instead, read for each request
#prometheus_headers: {X-Scope-OrgID: shop}  # e.g.
#prometheus_ca: /etc/ssl/private-ca.pem  # e.g.

# --- Reading records (docs/inputs.md). The usual names and layouts need none of these.

#format: csv                             # e.g.; by default from the file name, and json on Kafka
#time: timestamp                         # e.g.
#series: [site, sensor]                  # e.g.
#value: [temperature, pressure]          # e.g.
#series_from_file: false
#timezone: UTC                           # for seasons, maintenance, and times with no offset
#date_order: dmy                         # e.g.; decides 01/02/2026
#time_format: "%Y%m%d-%H%M"              # e.g.
#delimiter: ";"                          # e.g.
#header: true                            # e.g.; whether the first row names the columns
#decimal: comma                          # e.g.; decides 1,234
#encoding: cp1252                        # e.g.
#states: [mode]                          # e.g.; channels that hold words; `when` adds its own
#extra_series: [model]                   # e.g.; in the name wherever records have them; `by` adds its own
#merge_pods: true                        # e.g.; leave out a request's pod and user. A window without `by` turns it on
#schema_registry: http://localhost:8081  # e.g.
#count_records: true                     # e.g.; take records with no number. A window turns it on
#since: 14d                              # e.g.; or a time. For fit, score, calibrate, replay, and run on Prometheus
#until: 2026-03-31                       # e.g.; included

# --- Detection (docs/detectors.md). A running monitor picks up changes to this part.

#model: model.json                       # e.g.; from `monitor fit` or `monitor calibrate`
#every_exceedance: false
#max_series: 2000000
#expire_after: 30d

# Rules can set each key from here to `rules` for their own series.
#detector: auto                          # or normal, hotelling, score, river:CLASS
#alpha: 1e-6                             # false-alarm probability a reading
#threshold: 30                           # e.g.; instead of alpha
#frozen: false
#memory: 1000                            # readings, or all
#accept_after: 24h                       # or never
#direction: both                         # or high, low
#min_deviation: 0
#min: -40                                # e.g.; hard limits
#max: 120                                # e.g.
#warn_before: 12h                        # e.g.; forecast when the trend will reach one of them
#for: 0s                                 # how long a fault lasts before it fires
#counter: false                          # read as a rate a second; by default, *_total is
#transform: none                         # or log, log1p
#silent: true
#stuck: true
#when: {running: 1}                      # e.g.; judge only while the device's `running` is 1
#settle: 5m                              # e.g.; and not for so long after that begins
#ignore: false                           # keep no model
#window: 5m                              # e.g.; judge statistics of each window (docs/windows.md)
#stats: [count, mean, p50, p95, p99, drift]
#window_wait: 1m                         # for late readings; by default half the window, up to this
#labels: {team: plant}                   # e.g.; added to alerts
#maintenance:                            # e.g.
#  - {days: [sun], start: "02:00", end: "03:30"}
#  - {start: 2026-08-03 06:00, end: 2026-08-07 18:00}

# For each key, the first rule that fits a series and has the key decides.
#rules:                                  # e.g.
#  - match: "pump-*.temperature"
#    max: 95
#    for: 2m
#    labels: {severity: critical}
#  - match: "*_errors_total"
#    counter: true
#    direction: high
#  - where: {site: "north-*"}
#    labels: {team: north}
#  - match: "latency*"
#    by: [service]                        # merge its windows over the other labels

# --- Labels and calibration (docs/calibration.md)

#label: label                            # e.g.; the column
#anomaly_label: NG                       # e.g.
#label_ranges: incidents.csv             # e.g.; --labels: time ranges, or labels by key
#label_key: request_id                   # e.g.; joins those labels, and is no series or value
#by: incident                            # e.g.; or row
#choose_detector: true                   # has no effect
#force: false

# --- Paging (docs/paging.md)

#alertmanager: [http://localhost:9093]   # e.g.; every peer
#webhook: https://example.com/hook       # e.g., or a list
#webhook_headers:                        # e.g.
#  Authorization: Bearer ${WEBHOOK_TOKEN}
#graph_url: https://grafana.example.com/d/monitor-data?var-series={series}  # e.g.
#page_url: https://monitor.example.com/  # e.g.; the live page, for links
#stale_after: 2m
#shortest_page: 330s

# --- Metrics, health and logs (docs/metrics.md)

#listen: 127.0.0.1:9464                  # for endless inputs; or off
#page_token: a-long-random-secret        # e.g.; better given as MONITOR_PAGE_TOKEN
#stall_after: 1m
#log_format: plain                       # or json
#log_level: info
