# Settings come from the file .env beside this one. See docs/deployment.md.
x-inbox: &inbox
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env
  environment:
    INBOX_BASE_URL: ${INBOX_BASE_URL:?Set it in .env to the address that people use}
    SECRET_KEY: ${SECRET_KEY:?Set it in .env to the output of openssl rand -hex 32}
    DATABASE_URL: postgres://inbox:${POSTGRES_PASSWORD}@postgres/inbox
    CELERY_BROKER_URL: redis://redis/0
  volumes: ["data:/data"]
  depends_on:
    serve: {condition: service_healthy} # it migrates

services:
  serve:
    <<: *inbox
    ports: ["127.0.0.1:8000:8000"] # for a TLS proxy on this machine
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=4)"]
      interval: 10s
      start_period: 2m
  quick:
    <<: *inbox
    command: celery -A openwop_host.celery worker --pool threads --concurrency 2 --queues inbox.quick -n quick@%h
  slow:
    <<: *inbox
    command: celery -A openwop_host.celery worker --pool threads --concurrency 80 --queues inbox.slow -n slow@%h
  beat:
    <<: *inbox
    command: celery -A openwop_host.celery beat
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: inbox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env to the output of openssl rand -hex 16}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, inbox]
      interval: 5s
      start_period: 1m
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it only wakes workers, so it need keep nothing

volumes:
  data:
  postgres:
