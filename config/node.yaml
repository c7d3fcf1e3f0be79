# Hosts that run node exporter: monitor run prometheus://localhost:9090 -c config/node.yaml
# See docs/prometheus.md.

queries:
  # A ratio of two rates stays right when scrapes are missed; one minus the idle rate does not.
  cpu_percent: >-
    100 * sum without (cpu, mode) (rate(node_cpu_seconds_total{mode!~"idle|iowait"}[5m]))
    / sum without (cpu, mode) (rate(node_cpu_seconds_total[5m]))
  load_per_core: >-
    node_load5 / count without (cpu, mode) (node_cpu_seconds_total{mode="idle"})
  memory_percent: >-
    100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)
  # As df counts it: blocks that are reserved for root are neither used nor available.
  disk_percent: >-
    100 * (1 - node_filesystem_avail_bytes{fstype!~"tmpfs|ramfs|overlay|squashfs|nsfs|fuse.*"}
    / (node_filesystem_size_bytes - node_filesystem_free_bytes + node_filesystem_avail_bytes > 0))
    unless node_filesystem_readonly == 1
  disk_busy_percent: >-
    100 * rate(node_disk_io_time_seconds_total[5m])
  network_in_mbit: >-
    8e-6 * rate(node_network_receive_bytes_total{device!~"lo|veth.*|cali.*|lxc.*|br-.*"}[5m])
  network_out_mbit: >-
    8e-6 * rate(node_network_transmit_bytes_total{device!~"lo|veth.*|cali.*|lxc.*|br-.*"}[5m])

direction: high
# A disk that nobody writes to is not stuck, and a host that is gone is one alert, not twenty.
stuck: false
silent: false
labels:
  severity: warning

# min_deviation keeps a quiet host from paging for what is unusual but harmless.
rules:
  - match: "cpu_percent*"
    min_deviation: 25
    for: 10m
  - match: "load_per_core*"
    min_deviation: 1
    for: 10m
  - match: "memory_percent*"
    min_deviation: 10
    max: 95
    for: 3m
    silent: true
  - match: "disk_percent*"
    min_deviation: 5
    max: 95
    warn_before: 24h
    for: 3m
  - match: "disk_busy_percent*"
    min_deviation: 40
    for: 10m
  - match: "network_*"
    min_deviation: 50
    for: 10m
