metrics:
- name: requests_per_second
  resource: pods
  query: sum by (pod) (rate(http_requests_total[5s]))
- name: open_requests
  resource: pods
  query: sum by (pod) (http_requests_open)
- name: unfinished_jobs
  query: sum(queue_jobs_unfinished)
