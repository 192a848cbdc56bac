(import '../snli.jsonnet') + (import '../parts/ablations.libsonnet').only_p_to_q
