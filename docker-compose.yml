# `docker compose up` needs nothing else set. Put any settings in a file named .env, and among them
# BAGSHIFT_API_KEYS before the port is shared beyond this machine: see docs/operations.md.
name: bagshift

x-bagshift: &bagshift
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  depends_on:
    database:
      condition: service_healthy
  networks: [default, database]
  volumes:
    - store:/var/lib/bagshift/store
  env_file:
    - path: .env
      required: false
  environment:
    BAGSHIFT_DATABASE_URL: postgresql://bagshift@database/bagshift
    PGPASSWORD: ${POSTGRES_PASSWORD:-local-use-only}
    BAGSHIFT_DATA_DIR: /data
    BAGSHIFT_NEW_STORE_URL: /var/lib/bagshift/store
    BAGSHIFT_ALLOWED_HOSTS: api,${BAGSHIFT_ALLOWED_HOSTS:-}
    # Docker before 28 lets other hosts of the LAN reach a port that is published on 127.0.0.1.
    BAGSHIFT_KEYLESS_PEERS: ${BAGSHIFT_KEYLESS_PEERS:-subnet}
    # These may also come from the shell, so that they need not be in a file.
    BAGSHIFT_API_KEYS:
    BAGSHIFT_PREDICT_KEYS:
    BAGSHIFT_LABEL_KEYS:
    BAGSHIFT_STORE_URL:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_ENDPOINT_URL:

services:
  database:
    image: postgres:17
    restart: unless-stopped
    networks: [database]
    environment:
      POSTGRES_USER: bagshift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-use-only}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # The image gives the password to a new database only. This gives it to an old one too, once
      # for each container, before the services start.
      test:
        - CMD-SHELL
        - |
          set -e
          pg_isready --host 127.0.0.1 --username "$$POSTGRES_USER"
          mark="$${TMPDIR:-/tmp}/password-is-set"
          [ -e "$$mark" ] && exit
          printf '%s\n' '\getenv new POSTGRES_PASSWORD' "ALTER ROLE CURRENT_USER PASSWORD :'new'" |
            psql --username "$$POSTGRES_USER" --dbname postgres --set ON_ERROR_STOP=1
          touch "$$mark"
      interval: 2s
      retries: 30

  api:
    <<: *bagshift
    # It must listen on the container's own address. Without keys, it answers only the host and
    # the stack's containers, which share that address's subnet.
    command: [serve, --host, 0.0.0.0, --job-workers, "0", --allow-no-keys]
    ports:
      - 127.0.0.1:${BAGSHIFT_PORT:-8000}:8000

  worker:
    <<: *bagshift
    command: [worker]
    healthcheck:
      disable: true # a worker has no port; /metrics counts the live ones

networks:
  database:
    internal: true

volumes:
  database:
  store:
