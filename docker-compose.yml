# docker compose up                    one container, with the embedded registry
# docker compose --profile scale up    replicas on PostgreSQL and S3, with refits on Dask
# docs/guides/deployment.md explains both.

name: coverset

x-keys: &keys
  # Left empty, the first start makes an admin key and prints it once.
  COVERSET_ADMIN_KEYS: ${COVERSET_ADMIN_KEYS:-}
  COVERSET_PREDICT_KEYS: ${COVERSET_PREDICT_KEYS:-}

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: coverset
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:-}

x-registry: &registry
  <<: *s3-keys
  COVERSET_DATABASE_URL: postgresql://coverset@postgres/coverset
  PGPASSWORD: ${POSTGRES_PASSWORD:-}
  COVERSET_BLOB_URL: s3://coverset/blobs
  AWS_ENDPOINT_URL: http://seaweedfs:8333

x-process: &process
  init: true
  restart: unless-stopped
  # The server drains for up to 30 s.
  stop_grace_period: 45s

x-scaled: &scaled
  <<: *process
  profiles: [scale]
  build:
    context: .
    args:
      EXTRAS: postgres,dask

x-replica: &replica
  <<: *scaled
  environment:
    <<: [*registry, *keys]
    COVERSET_RUN_JOBS: "false"
  # The default network leads out, to remote models.
  networks: [default, storage]
  depends_on: &storage
    postgres: {condition: service_healthy}
    seaweedfs: {condition: service_healthy}

x-dask: &dask
  <<: *scaled
  entrypoint: [dask]
  healthcheck: {disable: true}
  # Dask runs any code that it is sent, so only the job worker can reach it.
  networks: [fitting]

services:
  coverset:
    <<: *process
    # The empty profile is the active one while no other is.
    profiles: [""]
    build: .
    environment: *keys
    ports: ["127.0.0.1:${PORT:-8000}:8000"]
    volumes: [data:/data]

  # Compose's own ${NAME:?} would demand the secrets of those who do not use this profile too.
  check-secrets:
    profiles: [scale]
    image: postgres:15
    network_mode: none
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
      S3_SECRET_KEY: ${S3_SECRET_KEY:-}
    entrypoint:
      - sh
      - -c
      - ': "$${POSTGRES_PASSWORD:?set it in .env}" "$${S3_SECRET_KEY:?set it in .env}"'

  postgres:
    profiles: [scale]
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: coverset
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=coverset]
      interval: 2s
      start_period: 60s
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [storage]
    depends_on: &secrets
      check-secrets: {condition: service_completed_successfully}

  seaweedfs:
    profiles: [scale]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      # Only the S3 port asks for keys, so the others stay inside the container.
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: *s3-keys
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      start_period: 60s
    volumes: [seaweedfs:/data]
    networks: [storage]
    depends_on: *secrets

  replica-1: *replica
  replica-2: *replica

  proxy:
    profiles: [scale]
    image: haproxy:2.6
    restart: unless-stopped
    environment:
      LISTEN: :8000
      REPLICA_1: replica-1:8000
      REPLICA_2: replica-2:8000
    volumes: [./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    ports: ["127.0.0.1:${PORT:-8000}:8000"]
    depends_on: [replica-1, replica-2]

  worker:
    <<: *scaled
    command: [worker]
    environment:
      <<: *registry
      COVERSET_DASK_ADDRESS: tcp://dask-scheduler:8786
    healthcheck: {disable: true}
    networks: [storage, fitting]
    depends_on: *storage

  dask-scheduler:
    <<: *dask
    command: [scheduler, --port=8786, --no-dashboard]

  dask-worker:
    <<: *dask
    command: [worker, "tcp://dask-scheduler:8786", --nthreads=1, --no-dashboard]
    deploy: {replicas: 2}
    depends_on: [dask-scheduler]

networks:
  storage: {internal: true}
  fitting: {internal: true}

volumes:
  data:
  postgres:
  seaweedfs:
