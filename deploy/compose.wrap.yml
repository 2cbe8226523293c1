# The service, and a model that `coverset wrap` serves from an environment of its own.
# docs/guides/wrap.md explains it.

name: coverset-wrap

services:
  coverset:
    build: ..
    init: true
    restart: unless-stopped
    stop_grace_period: 45s
    environment:
      COVERSET_ADMIN_KEYS: ${ADMIN_KEY:?set it in .env}
      COVERSET_REMOTE_HOSTS: model:8080
      COVERSET_REMOTE_CREDENTIAL_WRAP: Bearer ${WRAP_KEY:?set it in .env}
    ports: ["127.0.0.1:${PORT:-8000}:8000"]
    volumes: [data:/data]

  model:
    build:
      context: ../app/client
      dockerfile: ../../deploy/wrap.Dockerfile
      args:
        # What the model was made with.
        LIBRARIES: ${LIBRARIES:-scikit-learn==1.5.2 pandas==2.2.3}
    init: true
    restart: unless-stopped
    stop_grace_period: 45s
    command:
      - model.joblib
      - fresh.csv
      - --label-column=${LABEL_COLUMN:-label}
      - --register=${MODEL_NAME:-wrapped}
      - --host=0.0.0.0
      - --port=8080
      - --advertise=http://model:8080
    environment:
      COVERSET_URL: http://coverset:8000
      COVERSET_KEY: ${ADMIN_KEY:?set it in .env}
      COVERSET_WRAP_KEY: ${WRAP_KEY:?set it in .env}
    volumes: ["${MODEL_FOLDER:?set it in .env}:/model:ro"]
    depends_on:
      coverset: {condition: service_healthy}

volumes:
  data:
