(import '../snli.jsonnet') + (import '../parts/ablations.libsonnet').without('full')
