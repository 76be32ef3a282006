{{- $service := include "trimtab.name" . }}
{{- if and .Values.apiServices.createdByServer .Values.certManager.enabled }}
  {{- fail "apiServices.createdByServer needs the server's own certificate: turn off either it or certManager.enabled" }}
{{- end }}
{{- if not .Values.apiServices.createdByServer }}
{{- range $name := include "trimtab.apiServices" . | fromJsonArray }}
{{- $holder := lookup "apiregistration.k8s.io/v1" "APIService" "" $name | dig "spec" "service" dict }}
{{- if and $holder (not $.Values.apiServices.takeOver) (or (ne $holder.namespace $.Release.Namespace) (ne $holder.name $service)) }}
  {{- fail (printf "APIService %s belongs to another provider, Service %s/%s. Turn that API off under apiServices, uninstall the other provider, or set apiServices.takeOver=true and pass --take-ownership" $name $holder.namespace $holder.name) }}
{{- end }}
{{- $parts := splitn "." 2 $name }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $name }}
  labels:
    {{- include "trimtab.selector" $ | nindent 4 }}
  {{- if $.Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $service }}
  {{- end }}
spec:
  group: {{ $parts._1 }}
  version: {{ $parts._0 }}
  # Between equal priorities, Kubernetes prefers the newer version.
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    namespace: {{ $.Release.Namespace | quote }}
    name: {{ $service }}
    port: {{ $.Values.service.port }}
  {{- if and $.Values.certManager.enabled $.Values.apiServices.takeOver }}
  insecureSkipTLSVerify: false
  {{- end }}
{{- end }}
{{- end }}
