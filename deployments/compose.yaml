# PREFECT_PASSWORD=... docker compose -f deployments/compose.yaml up --build
# With GPUs, add --profile gpu. Only the Prefect UI is published, on loopback.
# Inside a container, localhost is the container. So the model is looked for on the host, or at MODEL_URL, and it must
# listen on Docker's bridge: VLLM_BIND=172.17.0.1 deployments/vllm.sh
x-service: &service
  image: ranpilot:${ENGINE:-tensorflow-cuda}
  pull_policy: never
  init: true
  restart: unless-stopped

services:
  prefect:
    <<: *service
    # One service builds the image for all, since several builds of one tag at once can collide.
    pull_policy: build
    build:
      context: ..
      dockerfile: deployments/Dockerfile
      args: {ENGINE: "${ENGINE:-tensorflow-cuda}"}
    command: prefect server start --host 0.0.0.0 --port 4200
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
      start_period: 3m

  flows:
    <<: *service
    command: prefect-worker.sh --root /data --cluster tcp://scheduler:8786 --model-url ${MODEL_URL:-http://host.docker.internal:8001/v1}
    extra_hosts: ["host.docker.internal:host-gateway"]
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password}
    volumes: ["work:/data"]
    depends_on:
      prefect: {condition: service_healthy}
      workers: {condition: service_started}

  scheduler:
    <<: *service
    command: dask scheduler --host 0.0.0.0 --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0

  workers:
    <<: *service
    command: dask-workers.sh tcp://scheduler:8786
    depends_on: [scheduler]

  gpu-workers:
    <<: *service
    command: dask-gpu-workers.sh tcp://scheduler:8786
    profiles: [gpu]
    depends_on: [scheduler]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  prefect:
  work:
