grafana: {enabled: false}
prometheus:
  prometheusSpec:
    externalLabels:
      cluster: ${{ cluster.name }}
    # Scrape the other add-ons' ServiceMonitors too.
    serviceMonitorSelectorNilUsesHelmValues: false
