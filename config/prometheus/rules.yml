# Alerts on the monitor itself. Those on the data go from the monitor straight to Alertmanager.
groups:
  - name: monitor
    rules:
      - alert: MonitorDown
        # A stopped container leaves service discovery, and then has no `up` at all.
        expr: absent(up{job="monitor"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No monitor is running, so nothing is being watched

      - alert: MonitorWorkerDown
        expr: up{job=~"monitor(-.+)?"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"

      - alert: MonitorStalled
        expr: monitor_healthy == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has stalled or is blocked; /healthz says why"

      - alert: MonitorNotReady
        expr: monitor_ready == 0 and monitor_healthy == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has been starting or restoring for 10 minutes"

      - alert: MonitorNoReadings
        # The start time stands in until the first reading. A spare worker gets none, hence `max`.
        expr: >-
          time() - max by (job) (
            monitor_last_reading_timestamp_seconds > 0 or monitor_start_timestamp_seconds
          ) > 900
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "No reading has arrived for {{ $value | humanizeDuration }}"

      - alert: MonitorLagging
        # Two workers may both report a partition while it moves.
        expr: >-
          sum by (job) (max by (job, partition) (monitor_lag_messages)) > 10000
          or sum by (job) (monitor_lag_bytes) > 10e6
          or max by (job) (monitor_lag_seconds) > 600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The monitor has been behind its input for 10 minutes, so pages come late

      - alert: MonitorRejecting
        expr: >-
          sum by (job) (rate(monitor_rejected_total[5m]))
          > 0.01 * sum by (job) (rate(monitor_readings_total[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 1 record in 100 is rejected; the rejects target has the reasons

      - alert: MonitorNeedsRecalibration
        # Incidents, not exceedances, and hour after hour: one real fault must not set this off.
        expr: >-
          sum by (job) (increase(monitor_alerts_total{kind="anomaly"}[1h]))
          > 5 + 10 * (sum by (job) (increase(monitor_expected_anomalies_total[1h])) > 0)
        for: 6h
        labels:
          severity: info
        annotations:
          summary: >-
            For 6 hours, incidents have been over 10 times as common as chance explains;
            run `monitor calibrate`, or lower alpha

      - alert: MonitorHasProblems
        expr: monitor_problems > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has a problem with its input, state or targets; see /healthz"

      - alert: MonitorReloadFailed
        expr: monitor_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused its new config or model, and runs on the old"

      - alert: MonitorLostData
        # The counter is absent until the first loss, which `increase` alone would miss.
        expr: >-
          increase(monitor_losses_total[15m]) > 0
          or (monitor_losses_total > 0 unless last_over_time(monitor_losses_total[1h] offset 15m))
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} lost data: {{ $labels.cause }}"

      - alert: MonitorMessageRefused
        expr: increase(monitor_refused_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A target refused a message from {{ $labels.instance }}; the log says why"
