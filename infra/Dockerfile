# One image with every binary; docker-compose.yml picks one for each container.
FROM rust:1.100-bookworm AS build
WORKDIR /quadrille
COPY . .
ARG CARGO_PROFILE_RELEASE_OPT_LEVEL=3
# The caches outlive the layer, so a change to a rule compiles only the crates that it touches.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/quadrille/target,sharing=locked \
    cargo build --release --locked \
 && mkdir /out \
 && for name in quadrille gateway $(ls services | grep -vx chassis); do strip -o /out/$name target/release/$name; done

FROM debian:bookworm-slim
# A new volume takes its owner from the directory that it is mounted on.
RUN useradd --uid 10001 quadrille && install -d -o quadrille /data
# For TLS: librdkafka's OpenSSL, and the public CAs.
COPY --from=build /usr/lib/*/libssl.so.3 /usr/lib/*/libcrypto.so.3 /usr/lib/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
COPY --from=build /out /usr/local/bin
USER 10001
