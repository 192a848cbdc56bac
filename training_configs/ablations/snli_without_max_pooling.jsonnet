(import '../snli.jsonnet') + (import '../parts/ablations.libsonnet').without('max_pooling')
