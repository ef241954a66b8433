# A broker, workers and one training job on this host. From the repository's root:
#
#   docker compose -f deploy/compose.yaml run --rm --user "$(id -u):$(id -g)" train
#
# No port is published, so only these containers can reach the broker. See docs/cluster.md.

x-rarebag: &rarebag
  image: ${RAREBAG_IMAGE:-rarebag}
  environment:
    RAREBAG_BROKER: amqp://broker
    RAREBAG_BROKER_USER: rarebag
    RAREBAG_BROKER_PASSWORD: ${RAREBAG_BROKER_PASSWORD:-rarebag}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  broker:
    image: ${RABBITMQ_IMAGE:-rabbitmq:4.2}
    # RabbitMQ files its data under the host's name.
    hostname: broker
    environment:
      RABBITMQ_DEFAULT_USER: rarebag
      RABBITMQ_DEFAULT_PASS: ${RAREBAG_BROKER_PASSWORD:-rarebag}
      # Erlang would otherwise spin on the cores that the workers need.
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: +sbwt none +sbwtdcpu none +sbwtdio none
    volumes: ["broker:/var/lib/rabbitmq"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 3s
      retries: 60
    restart: unless-stopped

  worker:
    <<: *rarebag
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        BUILD_IMAGE: ${BUILD_IMAGE:-rust:1.95-bookworm}
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      broker: { condition: service_healthy }
    stop_grace_period: 10m
    restart: unless-stopped

  train:
    <<: *rarebag
    # The worker service builds the image.
    pull_policy: never
    entrypoint: [/usr/bin/rarebag, train]
    command: [examples/hypothyroid.csv, --label, label, --out, model.rbag]
    volumes: ["${DATA:-..}:/data"]
    # The image's own user may not write to the host's folder. With --user, the model is that user's and not root's.
    user: "0"
    cap_add: [DAC_OVERRIDE]
    # Without it the process would be number 1, which SIGTERM does not end.
    init: true
    depends_on:
      broker: { condition: service_healthy }
      worker: { condition: service_started }

volumes:
  broker:

networks:
  default:
    internal: true
