# The interval and the window are short so that the demo is.
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 10
  interval: 1s
  behavior:
    scaleDown: {stabilizationWindowSeconds: 8}
  metrics:
  - type: Pods
    pods:
      metric: {name: requests_per_second}
      target: {type: AverageValue, averageValue: "20"}
  - type: Pods
    pods:
      metric: {name: open_requests}
      target: {type: AverageValue, averageValue: "10"}
---
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 2
  maxReplicas: 10
  interval: 1s
  behavior:
    scaleDown: {stabilizationWindowSeconds: 8}
  metrics:
  - type: External
    external:
      metric: {name: unfinished_jobs}
      target: {type: AverageValue, averageValue: "5"}
