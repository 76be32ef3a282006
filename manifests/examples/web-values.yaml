# Chart values for web.yaml.
prometheus:
  url: http://prometheus-operated.monitoring.svc
rules:
  default: false
config:
  metrics:
  - name: http_requests_per_second
    resource: pods
    query: sum by (pod) (rate(http_requests_total[2m]))
