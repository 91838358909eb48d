# An image that runs with no privileges. The seller's folder is the volume at /var/lib/counterfoil.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --profile dist --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 700 -o 10001 -g 10001 /var/lib/counterfoil
COPY --from=build /usr/local/bin/counterfoil /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/counterfoil
VOLUME /var/lib/counterfoil
EXPOSE 8787
ENTRYPOINT ["counterfoil"]
CMD ["serve", "--json"]
