(import '../snli.jsonnet') + (import '../parts/ablations.libsonnet').only_q_to_p
