(import '../trecqa.jsonnet') + (import '../parts/cross_encoder.libsonnet') + { data_loader+: { max_per_label: 3 } }
