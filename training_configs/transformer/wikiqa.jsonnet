(import '../wikiqa.jsonnet') + (import '../parts/cross_encoder.libsonnet')
