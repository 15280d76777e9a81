global:
  scrape_interval: 2s
  evaluation_interval: 2s

rule_files:
  - alerts.yml

scrape_configs:
  # Compose's DNS gives one address for each replica of a service. A dead replica vanishes rather than
  # showing as down, which is why the alerts look for what is absent.
  - job_name: dmline
    dns_sd_configs:
      - names: [camera, detector, decoder, jobs]
        type: A
        port: 9108
        refresh_interval: 5s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
