(import '../quora.jsonnet') + (import '../parts/baselines.libsonnet').siamese_cnn
