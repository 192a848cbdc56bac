(import '../quora.jsonnet') + (import '../parts/ablations.libsonnet').without('max_attentive')
