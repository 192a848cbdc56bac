(import '../trecqa.jsonnet') + (import '../parts/cross_encoder.libsonnet')
