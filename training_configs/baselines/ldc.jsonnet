(import '../quora.jsonnet') + (import '../parts/baselines.libsonnet').ldc
