# PREFECT_PASSWORD=... docker compose -f deployments/compose.yaml up --build
# With GPUs, also set ENGINE=torch and add --profile gpu. Only the Prefect UI is published, on loopback.
x-service: &service
  image: ranpilot:${ENGINE:-tensorflow}
  build:
    context: ..
    dockerfile: deployments/Dockerfile
    args: {ENGINE: "${ENGINE:-tensorflow}"}
  init: true
  restart: unless-stopped

services:
  prefect:
    <<: *service
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_HOME: /data
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /data/ui
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 30

  flows:
    <<: *service
    command: prefect-worker.sh --root /data --cluster tcp://scheduler:8786
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password}
    volumes: ["work:/data"]
    depends_on:
      prefect: {condition: service_healthy}

  scheduler:
    <<: *service
    command: dask scheduler --no-dashboard --dashboard-address 127.0.0.1:0

  workers:
    <<: *service
    command: dask-workers.sh tcp://scheduler:8786

  gpu-workers:
    <<: *service
    command: dask-gpu-workers.sh tcp://scheduler:8786
    profiles: [gpu]
    gpus: all

volumes:
  prefect:
  work:
