# The monitor in docker-compose.yml. monitor.yaml, beside this file, lists every setting.
input: kafka://kafka:9092/readings
rejects: kafka://kafka:9092/readings.rejects
listen: 0.0.0.0:9464

alertmanager: http://alertmanager:9093
# Longer than every group_wait and group_interval in alertmanager/alertmanager.yml.
shortest_page: 75s
graph_url: http://localhost:3000/d/monitor-data?var-series={series}

labels:
  severity: warning

rules:
  - match: "pump-*"
    labels:
      severity: critical
      team: plant
