# The values from which generate.sh renders plain/.
rules:
  default: false
config:
  metrics:
  - name: http_requests_per_second
    resource: pods
    query: sum by (pod) (rate(http_requests_total[2m]))
apiServices:
  custom: true
  external: true
  # `kubectl apply` would overwrite another provider's APIService unasked.
  createdByServer: true
