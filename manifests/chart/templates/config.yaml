{{- if not .Values.rules.existing }}
{{- $rules := .Values.rules.custom | default list }}
{{- if .Values.rules.default }}
  {{- $rules = concat (include "trimtab.defaultRules" . | fromYamlArray) $rules }}
{{- end }}
{{- $config := deepCopy .Values.config }}
{{- range $key, $value := dict "rules" $rules "externalRules" .Values.rules.external "resourceRules" .Values.rules.resource }}
  {{- if $value }}{{ $_ := set $config $key $value }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trimtab.name" . }}
  {{- include "trimtab.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
{{- end }}
