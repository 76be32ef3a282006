# The corners of prometheus-adapter's format, on the series of world_test.go.
rules:
- seriesQuery: '{__name__=~"odd_.*"}'
  resources: &plain
    template: <<.Resource>>
  metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
- seriesQuery: '{__name__=~"http_.*"}'
  seriesFilters: [{is: request}, {isNot: _count$}]
  resources:
    template: kubernetes_<<.Resource>>
    overrides:
      target_name: {group: apps, resource: Deployments}
      ingress: {group: networking, resource: ingress}
      instance: {resource: node}
  name: {matches: "http_(?P<what>[a-z]+)", as: "${what}.rate"}
  metricsQuery: sum by (<<range .GroupBySlice>><<.>>,<<end>>) (rate(<<.Series>>{<<.LabelMatchers>>}[2m]))
- seriesQuery: http_connections
  resources: *plain
  name: {as: by_value}
  metricsQuery: >-
    sum by (<<.GroupBy>>) (<<.Series>>{namespace=~"<<or (index .LabelValuesByName "namespace") ".+">>",
    <<.GroupBy>>=~"<<index .LabelValuesByName .GroupBy>>"})
- {seriesQuery: http_connections, resources: *plain, name: {as: clash}, metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)"}
- {seriesQuery: probe_success, resources: *plain, name: {as: clash}, metricsQuery: "max(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)"}
- {seriesQuery: probe_success, resources: *plain, name: {as: scalar}, metricsQuery: "scalar(sum(<<.Series>>))"}
externalRules:
- seriesQuery: '{__name__=~"odd_.*"}'
  resources: *plain
  metricsQuery: <<.Series>>{<<.LabelMatchers>>}
- {seriesQuery: probe_success, resources: *plain, name: {as: total}, metricsQuery: "sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)"}
- {seriesQuery: probe_success, resources: {namespaced: false}, name: {as: scalar}, metricsQuery: "scalar(sum(<<.Series>>{<<.LabelMatchers>>}))"}
- {seriesQuery: probe_success, resources: *plain, name: {as: matrix}, metricsQuery: "<<.Series>>{<<.LabelMatchers>>}[1m]"}
