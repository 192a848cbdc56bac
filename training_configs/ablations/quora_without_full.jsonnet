(import '../quora.jsonnet') + (import '../parts/ablations.libsonnet').without('full')
