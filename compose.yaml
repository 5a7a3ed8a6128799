# A primary, an archive, and archiver on a nightly schedule. See docs/deployment.md.
name: archiver

x-postgres: &postgres
  image: postgres:16
  restart: unless-stopped
  shm_size: 256mb
  depends_on:
    passwords: {condition: service_completed_successfully}
  healthcheck:
    # Over TCP, because the image's first-start server listens only on a socket.
    test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
    interval: 2s
    retries: 90

services:
  # Makes random passwords on the first start. They never leave the volume.
  passwords:
    image: postgres:16
    entrypoint: [bash, /compose/make-passwords.sh]
    environment:
      PASSWORDS: /passwords
    volumes:
      - passwords:/passwords
      - ./deploy/compose:/compose:ro

  primary:
    <<: *postgres
    environment:
      PASSWORDS: /passwords
      POSTGRES_PASSWORD_FILE: /passwords/postgres
      POSTGRES_DB: metrics
    ports: ["127.0.0.1:${PRIMARY_PORT:-5441}:5432"]
    volumes:
      - primary:/var/lib/postgresql/data
      - passwords:/passwords:ro
      - ./deploy/compose/role.sql:/docker-entrypoint-initdb.d/1-role.sql:ro
      - ./deploy/compose/seed.sql:/docker-entrypoint-initdb.d/2-seed.sql:ro

  archive:
    <<: *postgres
    environment:
      PASSWORDS: /passwords
      POSTGRES_PASSWORD_FILE: /passwords/postgres
      POSTGRES_DB: archive
    ports: ["127.0.0.1:${ARCHIVE_PORT:-5442}:5432"]
    volumes:
      # Set ARCHIVE_DATA to the absolute path of an empty folder on btrfs.
      - ${ARCHIVE_DATA:-archive}:/var/lib/postgresql/data
      - passwords:/passwords:ro
      - ./deploy/compose/role.sql:/docker-entrypoint-initdb.d/1-role.sql:ro

  archiver:
    build: {context: ., dockerfile: deploy/Dockerfile}
    environment:
      ARCHIVER_CONFIG: /compose/archiver.toml
      PGSERVICEFILE: /passwords/pg_service.conf
    entrypoint: [bash, /compose/entrypoint.sh]
    command: [nightly, "${NIGHTLY_AT:-03:17}"]
    init: true
    restart: unless-stopped
    depends_on:
      primary: {condition: service_healthy}
      # It need not be healthy: `archiver offline` is for when it is not.
      archive: {condition: service_started}
    healthcheck:
      test: [CMD, bash, /compose/entrypoint.sh, healthy]
      interval: 3s
      start_period: 10m
    volumes:
      - passwords:/passwords:ro
      - ./deploy/compose:/compose:ro

volumes:
  passwords:
  primary:
  archive:
