FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN make build

FROM alpine:3
COPY --from=build /src/bin/tailrace /usr/local/bin/
RUN adduser -D tailrace
USER tailrace
ENTRYPOINT ["tailrace"]
