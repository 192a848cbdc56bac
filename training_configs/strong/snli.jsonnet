(import '../snli.jsonnet') + (import '../parts/strong.libsonnet')
