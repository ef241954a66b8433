# From the repository's root: docker build -f deploy/Dockerfile -t rarebag .
ARG BUILD_IMAGE=rust:1.95-bookworm

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
# Linked statically, so that the image needs no system around it. Naming the target keeps that flag from build scripts.
RUN RUSTFLAGS="-C target-feature=+crt-static -C strip=symbols" \
    cargo install --locked --no-track --path coordinator/cli --target "$(rustc --print host-tuple)" --root /image/usr \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp /image/data \
 && rm -r target

FROM scratch
COPY --from=build /image /
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["/usr/bin/rarebag"]
CMD ["worker"]
