(import '../snli.jsonnet') + (import '../parts/ablations.libsonnet').perspectives(5)
