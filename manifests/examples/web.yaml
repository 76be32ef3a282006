# A web server that is scaled to 10 requests a second for each pod.
#
# It needs this rule, which the plain manifests have, and which
# web-values.yaml gives to the chart:
#
#   metrics:
#   - name: http_requests_per_second
#     resource: pods
#     query: sum by (pod) (rate(http_requests_total[2m]))
#
# Prometheus must scrape the pods and label their series with namespace and pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  # No replicas here: applying the file again must not undo the scaling.
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      containers:
      - name: web
        image: my-web-server # Any that counts its requests in http_requests_total.
        ports:
        - {name: http, containerPort: 8080}
---
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 1
  maxReplicas: 20
  metrics:
  - type: Pods
    pods:
      metric: {name: http_requests_per_second}
      target: {type: AverageValue, averageValue: "10"}
