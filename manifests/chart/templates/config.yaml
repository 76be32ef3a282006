{{- if not .Values.rules.existing }}
{{- $rules := .Values.rules.custom | default list }}
{{- if .Values.rules.default }}
  {{- $defaults := .Files.Get "files/default-rules.yaml" }}
  {{- if .Values.rules.defaultIncludesPodCgroup }}
    {{- $defaults = replace `,container!=""` "" $defaults }}
  {{- end }}
  {{- $rules = concat (fromYamlArray $defaults) $rules }}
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
