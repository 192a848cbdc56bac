(import '../fast.jsonnet') + (import '../parts/data.libsonnet').trecqa
