(import '../quora.jsonnet') + (import '../parts/ablations.libsonnet').perspectives(0)
