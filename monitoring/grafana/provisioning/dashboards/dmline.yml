apiVersion: 1
providers:
  - name: dmline
    type: file
    options:
      path: /etc/grafana/dashboards
