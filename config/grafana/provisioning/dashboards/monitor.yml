apiVersion: 1

providers:
  - name: monitor
    type: file
    options:
      path: /etc/grafana/dashboards
