FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=v0.0.0-dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X trimtab.dev/trimtab/internal/version.release=$VERSION" -o bin/trimtab ./cmd/trimtab

FROM scratch
# For backends with a public certificate. Time zones are built in.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/bin/trimtab /trimtab
USER 65534:65534
ENTRYPOINT ["/trimtab"]
