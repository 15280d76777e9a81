# A demo camera, the workers and the monitoring. docs/deployment.md says how to put real cameras in.
name: dmline

x-dmline: &dmline
  build: {context: ., target: cpu}
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  logging: &logging
    driver: local
  environment: &environment
    DMLINE_BUS__REDIS: redis://redis:6379
  depends_on:
    redis: {condition: service_healthy}

services:
  redis:
    image: redis:7.2.7-alpine
    # It holds nothing that must last, and it is not published to the host.
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, noeviction]
    user: redis
    restart: unless-stopped
    logging: *logging
    networks: [bus]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  camera:
    <<: *dmline
    command: [demo, --parts, "0", --spoil, "25", --camera, demo]
    environment:
      <<: *environment
      DMLINE_JOURNAL__FOLDER: /data
      DMLINE_WEB__HOST: 0.0.0.0
      DMLINE_WEB__PORT: "8080"
      # Left empty, the token is random: `docker compose logs camera` shows the address with it.
      DMLINE_WEB__TOKEN: ${LIVE_PAGE_TOKEN:-}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["stations:/data"]
    networks: [bus, default]

  detector:
    <<: *dmline
    command: [detector]
    networks: [bus]

  decoder:
    <<: *dmline
    command: [decoder]
    networks: [bus]

  jobs:
    <<: *dmline
    command: [jobs]
    networks: [bus]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    logging: *logging
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=5GB
    volumes:
      - ./monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    networks: [bus, default]

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    logging: *logging
    environment:
      # Anyone on this host may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/line.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./monitoring/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./monitoring/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./monitoring/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

networks:
  bus: {internal: true}

volumes:
  stations:
  prometheus:
