# The whole shop. `docker compose up` starts it, and `docker compose exec cli quadrille order` places an order.
# The layout test checks it against infra/quadrille/src/topology.
# The passwords are samples, and every port is published on 127.0.0.1 only.
name: quadrille

x-check: &check { interval: 2s, timeout: 5s, retries: 5, start_period: 2m }
x-logs: &logs { driver: json-file, options: { max-size: 20m, max-file: "2" } }

# Docker copies a user's proxy settings into every container, but these connect only to each other.
x-no-proxy: &no-proxy { HTTP_PROXY: "", HTTPS_PROXY: "", ALL_PROXY: "", http_proxy: "", https_proxy: "", all_proxy: "" }

# `databases` builds this image.
x-ours: &ours
  image: quadrille:local
  pull_policy: never
  logging: *logs
  healthcheck: # the image has no curl
    <<: *check
    test: ["CMD", "bash", "-c", 'exec 3<>/dev/tcp/127.0.0.1/$$PORT && printf "GET /readyz HTTP/1.0\r\nHost: localhost\r\n\r\n" >&3 && grep -qx ready <&3']

x-service: &service
  <<: *ours
  depends_on:
    kafka: { condition: service_healthy }
    registry: { condition: service_healthy }
    databases: { condition: service_completed_successfully }

x-settings: &settings
  <<: *no-proxy
  HOST: 0.0.0.0
  PRIVATE_NETWORK: "true"
  API_TOKEN: ${API_TOKEN:-}
  KAFKA_BOOTSTRAP_SERVERS: kafka:19092
  SCHEMA_REGISTRY_URL: http://registry:8080/apis/ccompat/v6
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  ORDER_DEADLINE_SECONDS: ${ORDER_DEADLINE_SECONDS:-}
  RUST_LOG: ${RUST_LOG:-}

services:
  # The services. None depends on another.
  order-placement:
    <<: *service
    command: [order-placement]
    environment:
      <<: *settings
      PORT: 8401
      ALLOWED_HOSTS: order-placement
      DATABASE_URL: postgres://order-placement:order-placement@postgres/order-placement
    ports: ["127.0.0.1:${PORT_8401:-8401}:8401"]

  customer:
    <<: *service
    command: [customer]
    environment:
      <<: *settings
      PORT: 8402
      ALLOWED_HOSTS: customer
      DATABASE_URL: postgres://customer:customer@postgres/customer
    ports: ["127.0.0.1:${PORT_8402:-8402}:8402"]

  inventory:
    <<: *service
    command: [inventory]
    environment:
      <<: *settings
      PORT: 8403
      ALLOWED_HOSTS: inventory
      DATABASE_URL: postgres://inventory:inventory@postgres/inventory
    ports: ["127.0.0.1:${PORT_8403:-8403}:8403"]

  payment:
    <<: *service
    command: [payment]
    environment:
      <<: *settings
      PORT: 8404
      ALLOWED_HOSTS: payment
      DATABASE_URL: postgres://payment:payment@postgres/payment
      GATEWAY_URL: http://gateway:8410
      GATEWAY_HTTP2: "true"
    ports: ["127.0.0.1:${PORT_8404:-8404}:8404"]

  notification:
    <<: *service
    command: [notification]
    environment:
      <<: *settings
      PORT: 8405
      ALLOWED_HOSTS: notification
      DATABASE_URL: postgres://notification:notification@postgres/notification
      SMTP_HOST: mailpit
      SMTP_PORT: 1025
    ports: ["127.0.0.1:${PORT_8405:-8405}:8405"]

  shipping:
    <<: *service
    command: [shipping]
    environment:
      <<: *settings
      PORT: 8406
      ALLOWED_HOSTS: shipping
      DATABASE_URL: postgres://shipping:shipping@postgres/shipping
    ports: ["127.0.0.1:${PORT_8406:-8406}:8406"]

  insights:
    <<: *service
    command: [insights]
    environment:
      <<: *settings
      PORT: 8407
      ALLOWED_HOSTS: insights
    ports: ["127.0.0.1:${PORT_8407:-8407}:8407"]

  repair:
    <<: *service
    command: [repair]
    environment:
      <<: *settings
      PORT: 8408
      ALLOWED_HOSTS: repair
      DATABASE_URL: postgres://repair:repair@postgres/repair
    ports: ["127.0.0.1:${PORT_8408:-8408}:8408"]

  console:
    <<: *service
    command: [console]
    environment:
      <<: *settings
      PORT: 8400
      ALLOWED_HOSTS: console
      DATABASE_URL: postgres://console:console@postgres/console
      SERVICES_BY_NAME: "true"
      JAEGER_URL: http://127.0.0.1:${PORT_16686:-16686}
      MAILPIT_URL: http://127.0.0.1:${PORT_8025:-8025}
    ports: ["127.0.0.1:${PORT_8400:-8400}:8400"]

  # The outside world: a payment provider and a mail server.
  gateway:
    <<: *ours
    command: [gateway]
    environment: { <<: *no-proxy, HOST: 0.0.0.0, PRIVATE_NETWORK: "true", PORT: 8410, ALLOWED_HOSTS: gateway, LEDGER_FILE: /data/ledger.ndjson }
    ports: ["127.0.0.1:${PORT_8410:-8410}:8410"]
    volumes: [ledger:/data]

  mailpit:
    image: axllent/mailpit:v1.30
    environment:
      <<: *no-proxy
      MP_DATABASE: /data/mail.db
      MP_MAX_MESSAGES: 0
      MP_SMTP_DISABLE_RDNS: "true"
      MP_DISABLE_VERSION_CHECK: "true"
      # Any address that doesn't end in "invalid". The others bounce.
      MP_SMTP_ALLOWED_RECIPIENTS: "([^d]|[^i]d|[^l]id|[^a]lid|[^v]alid|[^n]valid|[^i]nvalid)$$"
    ports: ["127.0.0.1:${PORT_8025:-8025}:8025", "127.0.0.1:${PORT_1025:-1025}:1025"]
    volumes: [mail:/data]
    healthcheck: { <<: *check, test: [CMD, /mailpit, readyz] }

  # The infrastructure.
  kafka:
    image: apache/kafka:4.4.0
    environment:
      <<: *no-proxy
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client is told which address to use next, so the host and the containers each need a listener.
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${PORT_9092:-9092},CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 3
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_BROKER_SESSION_TIMEOUT_MS: 4000
      KAFKA_BROKER_HEARTBEAT_INTERVAL_MS: 500
      KAFKA_HEAP_OPTS: -Xms256m -Xmx512m
    ports: ["127.0.0.1:${PORT_9092:-9092}:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    logging: *logs
    # Asks for its API versions. Kafka's own tools would start a JVM for every check.
    healthcheck:
      <<: *check
      test: ["CMD", "bash", "-c", 'exec 3<>/dev/tcp/127.0.0.1/19092 && printf "\0\0\0\12\0\22\0\0\0\0\0\1\0\0" >&3 && read -r -t 3 -N 1 <&3']

  registry:
    image: apicurio/apicurio-registry-mem:2.3.1.Final
    # A new volume belongs to root, and the image's own user couldn't write to it.
    user: root
    environment:
      <<: *no-proxy
      REGISTRY_DATASOURCE_URL: jdbc:h2:file:/data/registry;WRITE_DELAY=0
      CORS_ALLOWED_ORIGINS: http://127.0.0.1:${PORT_8081:-8081}
      # With container support, this image's JDK exits if /proc/cgroups has no memory row (JDK-8287073).
      JAVA_TOOL_OPTIONS: -Xmx128m -XX:-UseContainerSupport
      # One request at a time: its embedded database deadlocks if services register schemas concurrently.
      QUARKUS_THREAD_POOL_MAX_THREADS: 1
    ports: ["127.0.0.1:${PORT_8081:-8081}:8080"]
    volumes: [schemas:/data]
    healthcheck: { <<: *check, test: [CMD, curl, -fsS, "http://127.0.0.1:8080/health/ready"] }

  postgres:
    image: postgres:18
    command: [postgres, --shared_buffers=256MB, --max_connections=300, --autovacuum_naptime=10s]
    environment: { <<: *no-proxy, POSTGRES_PASSWORD: quadrille }
    ports: ["127.0.0.1:${PORT_5433:-5433}:5432"]
    volumes: [postgres:/var/lib/postgresql]
    # Over TCP, because the first start runs a server that takes only the socket.
    healthcheck: { <<: *check, test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres] }

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    command: [--set=extensions.jaeger_storage.backends.some_storage.memory.max_traces=5000]
    environment: *no-proxy
    ports: ["127.0.0.1:${PORT_16686:-16686}:16686", "127.0.0.1:${PORT_4318:-4318}:4318"]
    healthcheck: { <<: *check, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:13133/status"] }

  # Gives each service its role and database, and exits.
  databases:
    <<: *ours
    # Only this container has `build`: concurrent builds of one tag can fail with "already exists".
    build: { context: ., dockerfile: infra/Dockerfile, args: { CARGO_PROFILE_RELEASE_OPT_LEVEL: "${IMAGE_OPT_LEVEL:-3}" } }
    command: [quadrille, create-databases]
    environment: { <<: *no-proxy, QUADRILLE_IN_COMPOSE: "true", POSTGRES_PASSWORD: quadrille }
    depends_on: { postgres: { condition: service_healthy } }
    healthcheck: { disable: true }

  # Seeds the samples, and stays so that the `quadrille` command needs no Rust on the host.
  cli:
    <<: *ours
    command: [sh, -c, "quadrille seed && touch /tmp/seeded && exec sleep infinity"]
    init: true
    environment: { <<: *no-proxy, QUADRILLE_IN_COMPOSE: "true", QUADRILLE_PORT_OFFSET: "${QUADRILLE_PORT_OFFSET:-0}", API_TOKEN: "${API_TOKEN:-}" }
    depends_on: { customer: { condition: service_healthy }, inventory: { condition: service_healthy } }
    healthcheck: { <<: *check, test: [CMD, test, -e, /tmp/seeded] }

volumes: { kafka: {}, postgres: {}, schemas: {}, mail: {}, ledger: {} }
