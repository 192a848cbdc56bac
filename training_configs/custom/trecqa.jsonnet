(import '../custom.jsonnet') + (import '../parts/data.libsonnet').trecqa
