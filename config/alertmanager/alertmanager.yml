# Keep the monitor's `shortest_page` longer than every group_wait and group_interval here.
route:
  receiver: chat
  # Never group by series: a fault that many series share should be one notification.
  group_by: [alertname, team]
  group_wait: 10s
  group_interval: 1m
  repeat_interval: 4h
  routes:
    # The series behind a dead gateway are missed one by one, so wait for them all. They share a
    # notification whatever their team; a `gateway` label, if they have one, tells outages apart.
    - matchers: ['kind="silent"']
      receiver: on-call
      group_by: [alertname, gateway]
      group_wait: 1m
    - matchers: ['severity="critical"']
      receiver: on-call

inhibit_rules:
  - source_matchers: ['alertname="MonitorDown"']
    target_matchers: ['alertname="MonitorWorkerDown"']
  - source_matchers: ['alertname="MonitorStalled"']
    target_matchers: ['alertname=~"MonitorLagging|MonitorNoReadings"']
    equal: [job]

# Both print to `docker compose logs pager`. Put your pagerduty_configs or slack_configs here.
receivers:
  - name: on-call
    webhook_configs:
      - url: http://pager:8080/
        send_resolved: true
  - name: chat
    webhook_configs:
      - url: http://pager:8080/
        send_resolved: true
