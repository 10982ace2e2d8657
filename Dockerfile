# docker build --build-arg VERSION=$(git describe --tags --always) -t fleet .
FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY third_party third_party
RUN go mod download
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/root/.cache/go-build make build VERSION="$VERSION"

# Debian, and not an empty image: CI jobs need a shell, and exec plugins and $exec need their programs added.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --create-home fleet
COPY --from=build /src/bin/fleet /usr/local/bin/fleet
COPY LICENSE /usr/share/doc/fleet/LICENSE
# By number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
WORKDIR /home/fleet
ENTRYPOINT ["fleet"]
