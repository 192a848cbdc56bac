(import '../quora.jsonnet') + (import '../parts/baselines.libsonnet').multi_perspective_lstm
