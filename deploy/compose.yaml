# A broker, workers and one training job on this host. From the repository's root:
#
#   docker compose -f deploy/compose.yaml run --rm --user "$(id -u):$(id -g)" train
#
# No port of the broker's is published, so only these containers can reach it. See docs/cluster.md.
# `--profile s3` adds an S3 server, which this host can reach too. See docs/storage.md.

x-s3-login: &s3-login
  AWS_ACCESS_KEY_ID: rarebag
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-rarebag}

x-rarebag: &rarebag
  image: ${RAREBAG_IMAGE:-rarebag}
  environment:
    RAREBAG_BROKER: amqp://broker
    RAREBAG_BROKER_USER: rarebag
    RAREBAG_BROKER_PASSWORD: ${RAREBAG_BROKER_PASSWORD:-rarebag}
    <<: *s3-login
    AWS_ENDPOINT_URL: http://s3:8333
    RAREBAG_ALLOW: ${ALLOW:-s3://tables}
    RAREBAG_PAYLOAD_STORE: ${PAYLOAD_STORE:-}
  read_only: true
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

  s3:
    profiles: [s3]
    image: ${SEAWEEDFS_IMAGE:-chrislusf/seaweedfs:4.18}
    entrypoint: [/usr/bin/weed]
    # Its other servers ask for no login, so they stay inside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.raftHashicorp
      -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *s3-login
    volumes: ["s3:/data"]
    ports: ["127.0.0.1:${S3_PORT:-8333}:8333"]
    networks: [default, host-side]
    restart: unless-stopped

  worker:
    <<: *rarebag
    tmpfs: [/tmp]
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
    # Spill files go to /tmp, which must therefore be on a disk.
    volumes: ["${DATA:-..}:/data", /tmp]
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
  s3:

networks:
  default:
    internal: true
  # An internal network publishes no port.
  host-side:
