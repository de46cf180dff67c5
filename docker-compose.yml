# `docker compose up` needs nothing else set. Before the port is shared beyond this machine, put
# BAGSHIFT_API_KEYS and POSTGRES_PASSWORD in a file named .env: see docs/operations.md.
name: bagshift

x-bagshift: &bagshift
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  depends_on:
    database:
      condition: service_healthy

x-environment: &environment
  BAGSHIFT_DATABASE_URL: postgresql://bagshift@database/bagshift
  PGPASSWORD: ${POSTGRES_PASSWORD:-local-use-only}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: bagshift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-use-only}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, bagshift]
      interval: 2s
      retries: 30

  api:
    <<: *bagshift
    # It must listen on the container's own address, which only the port below exposes.
    command: [serve, --host, 0.0.0.0, --job-workers, "0", --allow-no-keys]
    environment:
      <<: *environment
      BAGSHIFT_API_KEYS: ${BAGSHIFT_API_KEYS:-}
      BAGSHIFT_PREDICT_KEYS: ${BAGSHIFT_PREDICT_KEYS:-}
      BAGSHIFT_ALLOWED_HOSTS: api
    ports:
      - 127.0.0.1:${BAGSHIFT_PORT:-8000}:8000

  worker:
    <<: *bagshift
    command: [worker]
    environment: *environment
    healthcheck:
      disable: true # a worker has no port; /metrics counts the live ones

volumes:
  database:
