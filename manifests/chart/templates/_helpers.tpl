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

{{/*
The default rules: for cAdvisor's series and for all others, one rule each for
gauges, counters and counters of seconds. Of two rules that give the same name
the later wins, so the order is part of their meaning.
*/}}
{{- define "trimtab.defaultRules" -}}
{{- $containers := .Values.rules.defaultIncludesPodCgroup | ternary `container!="POD"` `container!="POD",container!=""` -}}
{{- range list
  (dict "matches" "^container_(.*)_seconds_total$" "rate" true)
  (dict "matches" "^container_(.*)_total$" "rate" true "isNot" "^container_.*_seconds_total$")
  (dict "matches" "^container_(.*)$" "isNot" "^container_.*_total$") }}
- seriesQuery: '{__name__=~"^container_.*",{{ $containers }},namespace!="",pod!=""}'
  resources: {overrides: {namespace: {resource: namespace}, pod: {resource: pod}}}
  {{- include "trimtab.defaultRule" (set . "matchers" (print "<<.LabelMatchers>>," $containers)) | nindent 2 }}
{{- end }}
{{- range list
  (dict "matches" "" "isNot" ".*_total$")
  (dict "matches" "^(.*)_total$" "rate" true "isNot" ".*_seconds_total")
  (dict "matches" "^(.*)_seconds_total$" "rate" true) }}
- seriesQuery: '{namespace!="",__name__!~"^container_.*"}'
  resources: {template: <<.Resource>>}
  {{- include "trimtab.defaultRule" (set . "matchers" "<<.LabelMatchers>>") | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "trimtab.defaultRule" -}}
{{- $series := printf "<<.Series>>{%s}" .matchers -}}
metricsQuery: sum({{ if .rate }}rate({{ $series }}[5m]){{ else }}{{ $series }}{{ end }}) by (<<.GroupBy>>)
name: {matches: {{ quote .matches }}}
{{- with .isNot }}
seriesFilters: [{isNot: {{ quote . }}}]
{{- end }}
{{- end -}}
