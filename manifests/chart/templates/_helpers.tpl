{{- define "trimtab.name" -}}
{{- $name := contains "trimtab" .Release.Name | ternary .Release.Name (printf "%s-trimtab" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The labels and namespace of a namespaced object's metadata. */}}
{{- define "trimtab.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "trimtab.selector" . | nindent 2 }}
{{- end -}}

{{- define "trimtab.subject" -}}
- kind: ServiceAccount
  name: {{ include "trimtab.name" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{- define "trimtab.prometheusURL" -}}
{{- tpl .Values.prometheus.url . -}}
{{- with .Values.prometheus.port | int }}:{{ . }}{{ end -}}
{{- .Values.prometheus.path | default "" -}}
{{- end -}}

{{/* The names of the APIServices to register, as a JSON list. */}}
{{- define "trimtab.apiServices" -}}
{{- $rules := .Values.rules -}}
{{- $hasRules := dict "custom" (or $rules.default $rules.custom) "external" $rules.external "resource" $rules.resource -}}
{{- range .Values.config.metrics -}}
  {{- $_ := set $hasRules (empty .resource | ternary "external" "custom") true -}}
{{- end -}}
{{- range .Values.config.providers -}}
  {{- range .apis }}{{ $_ := set $hasRules . true }}{{ end -}}
{{- end -}}
{{- $versions := dict
  "custom" (list "v1beta1.custom.metrics.k8s.io" "v1beta2.custom.metrics.k8s.io")
  "external" (list "v1beta1.external.metrics.k8s.io")
  "resource" (list "v1beta1.metrics.k8s.io" "v1.metrics.k8s.io") -}}
{{- $names := list -}}
{{- range $api, $group := $versions -}}
  {{- $switch := get $.Values.apiServices $api | toString -}}
  {{- if or (eq $switch "true") (and (eq $switch "auto") (get $hasRules $api)) -}}
    {{- $names = concat $names $group -}}
  {{- end -}}
{{- end -}}
{{- toJson $names -}}
{{- end -}}
