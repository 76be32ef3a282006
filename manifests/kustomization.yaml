# Not listed, to be applied on purpose:
#   plain/apiservices.yaml  takes the metrics APIs from another provider; where
#                           there is none, the server registers them itself
#   plain/monitoring.yaml   needs the Prometheus Operator's CRDs
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- plain/namespace.yaml
- crds
- plain/rbac.yaml
- plain/config.yaml
- plain/certificate.yaml
- plain/server.yaml
