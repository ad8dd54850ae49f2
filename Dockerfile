# docker build --tag sqlcordon .
# docker run --interactive --read-only --tmpfs /tmp --volume "$PWD:/data:ro" sqlcordon serve /data/shop.sqlite

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --profile dist \
    && install -D --strip target/dist/sqlcordon /package/bin/sqlcordon \
    && /package/bin/sqlcordon precompile --export /package/share/sqlcordon \
    && install -D --mode 644 --target-directory /package/share/doc/sqlcordon LICENSE-*

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /package /usr/local
# Only /tmp is written to. To keep the audit trail, set [audit] url to PostgreSQL or to a folder that this user can write.
ENV SQLCORDON_CACHE_DIR=/tmp/cache XDG_STATE_HOME=/tmp/state HOME=/tmp
USER 65532:65532
ENTRYPOINT ["sqlcordon"]
