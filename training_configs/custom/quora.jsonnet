(import '../custom.jsonnet') + (import '../parts/data.libsonnet').quora
