# See docs/deployment.md. The passwords, and any further TIMECOURSE_* settings, go in a file named .env beside this one.
name: timecourse

x-timecourse: &timecourse
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  networks: [default, stores]
  env_file:
    - path: .env
      required: false
  environment:
    TIMECOURSE_DATABASE_URL: postgresql://timecourse:${POSTGRES_PASSWORD:?set it in .env}@postgres/timecourse
    TIMECOURSE_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
    TIMECOURSE_HEALTH_FILE: /tmp/healthy
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 30s

services:
  api:
    <<: *timecourse
    command: [serve, --port, "8000"]
    ports: ["${PUBLISH_ON:-127.0.0.1:8000}:8000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *timecourse
    command: [worker]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, 'find "$$TIMECOURSE_HEALTH_FILE" -mmin -1 | grep -q .']

  migrate:
    <<: *timecourse
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:18
    restart: unless-stopped
    networks: [stores]
    environment:
      POSTGRES_USER: timecourse
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, timecourse]

  # Redis needs no volume: whatever it loses is rebuilt from the jobs table.
  redis:
    image: redis:8
    restart: unless-stopped
    networks: [stores]
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

networks:
  stores:
    internal: true

volumes:
  postgres:
