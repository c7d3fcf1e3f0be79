global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: monitor
    # Docker answers with one address for each worker, so `--scale` needs no change here.
    dns_sd_configs:
      - names: [monitor]
        type: A
        port: 9464
        refresh_interval: 10s

  - job_name: node
    static_configs:
      - targets: ["node-exporter:9100"]

  - job_name: monitor-node
    # So that monitor_series_info keeps the `job` and `instance` of the series that it describes.
    honor_labels: true
    static_configs:
      - targets: ["monitor-node:9464"]
