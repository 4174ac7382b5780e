# A coordinator, workers, Prometheus and Grafana on one machine. See docs/kubernetes.md.
name: ablate

x-unprivileged: &unprivileged
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  coordinator:
    <<: *unprivileged
    build: &no-engine
      context: ../..
      dockerfile: deploy/Dockerfile
      args: {INSTALL_OPTIONS: --no-engine}
    # The connect files name this host, so it must be the name by which workers reach it.
    hostname: coordinator
    command: [server, --dir, /var/lib/ablate/coordinator, --listen, "0.0.0.0:7070",
              --metrics, "0.0.0.0:9470"]
    environment:
      ABLATE_CONNECT: /var/lib/ablate/coordinator/connect-user.json  # For `compose exec`.
    volumes: ["coordinator:/var/lib/ablate"]
    ports: ["127.0.0.1:7070:7070"]
    healthcheck:
      test: [CMD, ablate, workers]
      interval: 10s
      timeout: 10s
      start_period: 5m
    restart: unless-stopped

  # Hands the workers their own connect file, and none of the coordinator's other secrets.
  credentials:
    <<: *unprivileged
    build: *no-engine
    entrypoint: [cp]
    command: [/var/lib/ablate/coordinator/connect-worker.json, /run/ablate/]
    volumes: ["coordinator:/var/lib/ablate:ro", "credentials:/run/ablate"]
    depends_on:
      coordinator: {condition: service_healthy}

  worker:
    <<: *unprivileged
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [worker, --connect, /run/ablate/connect-worker.json, --dir, /var/lib/ablate/worker]
    volumes: ["credentials:/run/ablate:ro"]
    depends_on:
      credentials: {condition: service_completed_successfully}
    deploy:
      replicas: ${ABLATE_WORKERS:-2}
      resources:
        limits: {cpus: "${ABLATE_WORKER_CORES:-1}"}  # A worker has a slot for each.
    stop_grace_period: 10m  # To save its runs and upload them.
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./targets:/etc/prometheus/targets:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      ABLATE_PROMETHEUS_URL: http://prometheus:9090
      ABLATE_DASHBOARDS: /etc/grafana/dashboards
      # Anyone on this machine may look, and there is no admin with a well-known password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  coordinator:
  credentials:
  prometheus:
