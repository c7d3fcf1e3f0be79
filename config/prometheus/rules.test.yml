# promtool test rules config/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: two healthy workers, one of them spare, raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="monitor",instance="a"}', values: 1x60}
      - {series: 'up{job="monitor",instance="b"}', values: 1x60}
      - {series: 'monitor_healthy{job="monitor",instance="a"}', values: 1x60}
      - {series: 'monitor_ready{job="monitor",instance="a"}', values: 0x2 1x57}
      - {series: 'monitor_problems{job="monitor",instance="a"}', values: 0x50 1 0x8}
      - {series: 'monitor_start_timestamp_seconds{job="monitor",instance="b"}', values: 1x60}
      - {series: 'monitor_last_reading_timestamp_seconds{job="monitor",instance="a"}', values: 1+60x60}
      - {series: 'monitor_last_reading_timestamp_seconds{job="monitor",instance="b"}', values: 0x60}
      - {series: 'monitor_readings_total{job="monitor",instance="a"}', values: 0+6000x60}
      - {series: 'monitor_rejected_total{job="monitor",instance="a",reason="value"}', values: 0+6x60}
      - {series: 'monitor_lag_messages{job="monitor",instance="a",partition="0"}', values: 6000x60}
      - {series: 'monitor_lag_messages{job="monitor",instance="b",partition="0"}', values: 6000x60}
    promql_expr_test:
      - expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])'
        eval_time: 60m
        exp_samples: []

  - name: one worker fails, and then the last one leaves service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="monitor",instance="a"}', values: 1 0x9 stale}
      - {series: 'up{job="monitor",instance="b"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: MonitorDown, exp_alerts: []}
      - eval_time: 10m
        alertname: MonitorWorkerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: monitor, instance: a}
            exp_annotations: {summary: a does not answer scrapes}
      - eval_time: 14m
        alertname: MonitorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No monitor is running, so nothing is being watched"}

  - name: each fault of a worker raises its own alert
    interval: 1m
    input_series:
      - {series: 'up{job="monitor",instance="a"}', values: 1x20}
      - {series: 'monitor_healthy{job="monitor",instance="a"}', values: 0x20}
      - {series: 'monitor_ready{job="monitor",instance="a"}', values: 0x20}
      - {series: 'monitor_healthy{job="monitor",instance="b"}', values: 1x20}
      - {series: 'monitor_ready{job="monitor",instance="b"}', values: 0x20}
      - {series: 'monitor_problems{job="monitor",instance="c"}', values: 1x20}
      - {series: 'monitor_last_reload_successful{job="monitor",instance="d"}', values: 0x20}
    promql_expr_test:
      - expr: 'count by (alertname, instance) (ALERTS{alertstate="firing"})'
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="MonitorStalled",instance="a"}', value: 1}
          - {labels: '{alertname="MonitorNotReady",instance="b"}', value: 1}
          - {labels: '{alertname="MonitorHasProblems",instance="c"}', value: 1}
          - {labels: '{alertname="MonitorReloadFailed",instance="d"}', value: 1}

  - name: lag adds up over workers, a feed may never start, and every record may be rejected
    interval: 1m
    input_series:
      - {series: 'up{job="monitor",instance="a"}', values: 1x20}
      - {series: 'monitor_lag_messages{job="topic",instance="a",partition="0"}', values: 6000x20}
      - {series: 'monitor_lag_messages{job="topic",instance="b",partition="1"}', values: 6000x20}
      - {series: 'monitor_lag_bytes{job="file",instance="c",file="x.csv"}', values: 20000000x20}
      - {series: 'monitor_lag_seconds{job="query",instance="f",query="load"}', values: 900x20}
      - {series: 'monitor_start_timestamp_seconds{job="idle",instance="d"}', values: 1x20}
      - {series: 'monitor_last_reading_timestamp_seconds{job="idle",instance="d"}', values: 0x20}
      - {series: 'monitor_readings_total{job="junk",instance="e"}', values: 0x20}
      - {series: 'monitor_rejected_total{job="junk",instance="e",reason="json"}', values: 0+9x20}
    promql_expr_test:
      - expr: 'ALERTS{alertstate="firing"}'
        eval_time: 9m
        exp_samples: []
      - expr: 'count by (alertname, job) (ALERTS{alertstate="firing"})'
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="MonitorLagging",job="topic"}', value: 1}
          - {labels: '{alertname="MonitorLagging",job="file"}', value: 1}
          - {labels: '{alertname="MonitorLagging",job="query"}', value: 1}
          - {labels: '{alertname="MonitorNoReadings",job="idle"}', value: 1}
          - {labels: '{alertname="MonitorRejecting",job="junk"}', value: 1}

  - name: steady false alarms call for recalibration, and one outage of 400 series does not
    interval: 5m
    input_series:
      - {series: 'up{job="monitor",instance="a"}', values: 1x96}
      - {series: 'monitor_alerts_total{job="noisy",kind="anomaly"}', values: 0+3x96}
      - {series: 'monitor_expected_anomalies_total{job="noisy"}', values: 0+0.01x96}
      - {series: 'monitor_alerts_total{job="outage",kind="anomaly"}', values: 0x6 400x89}
      - {series: 'monitor_expected_anomalies_total{job="outage"}', values: 0+0.01x96}
    promql_expr_test:
      - expr: 'count by (alertname, job) (count_over_time(ALERTS{alertstate="firing"}[8h]))'
        eval_time: 8h
        exp_samples:
          - {labels: '{alertname="MonitorNeedsRecalibration",job="noisy"}', value: 1}

  - name: the first loss is noticed, and so is a later one
    interval: 1m
    input_series:
      - {series: 'monitor_losses_total{instance="a",cause="retention"}', values: _x5 1x40 2x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: MonitorLostData
        exp_alerts: &lost
          - exp_labels: {severity: warning, instance: a, cause: retention}
            exp_annotations: {summary: "a lost data: retention"}
      - {eval_time: 30m, alertname: MonitorLostData, exp_alerts: []}
      - {eval_time: 50m, alertname: MonitorLostData, exp_alerts: *lost}

  - name: a refused message is noticed
    interval: 1m
    input_series:
      - {series: 'monitor_refused_total{instance="a"}', values: 0x5 1x40}
    alert_rule_test:
      - eval_time: 7m
        alertname: MonitorMessageRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A target refused a message from a; the log says why"}
      - {eval_time: 30m, alertname: MonitorMessageRefused, exp_alerts: []}
