// BiMPM over a frozen MiniLM. Pass tuned=true to train the transformer too.
(import 'quora.jsonnet') + (import 'parts/transformer.libsonnet')('sentence-transformers/all-MiniLM-L6-v2', tuned=false)
