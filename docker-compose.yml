# Needs BOOTEVAL_API_KEYS and REDIS_PASSWORD in .env; docs/operations.md has a command that writes both.

x-booteval: &booteval
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [default, storage]
  depends_on:
    redis: { condition: service_healthy }

x-settings: &settings
  BOOTEVAL_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  BOOTEVAL_SOURCES: ${BOOTEVAL_SOURCES:-}
  BOOTEVAL_WEBHOOK_URLS: ${BOOTEVAL_WEBHOOK_URLS:-}
  BOOTEVAL_WEBHOOK_SECRET: ${BOOTEVAL_WEBHOOK_SECRET:-}

services:
  api:
    <<: *booteval
    command: [booteval, api]
    environment:
      <<: *settings
      BOOTEVAL_API_KEYS: ${BOOTEVAL_API_KEYS:?set it in .env}
      BOOTEVAL_HOST: 0.0.0.0
      BOOTEVAL_PORT: "8000"
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request as u; u.urlopen("http://127.0.0.1:%s/health/ready" % os.environ["BOOTEVAL_PORT"])
      interval: 10s
      timeout: 5s
      start_period: 2m

  worker:
    <<: *booteval
    command: [booteval, worker]
    environment:
      <<: *settings
      BOOTEVAL_WORKERS: ${BOOTEVAL_WORKERS:-2}
    healthcheck:
      test: [CMD, booteval, worker, --check]
      interval: 30s
      timeout: 10s
      start_period: 2m

  redis:
    image: redis:7.2-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${REDIS_MAXMEMORY:-4gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    networks: [storage]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      timeout: 5s
      start_period: 1m

networks:
  storage: { internal: true }

volumes:
  redis:
