apiVersion: v2
name: trimtab
description: Scales Kubernetes workloads on Prometheus data
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaling, hpa, metrics, prometheus]
