(import 'parts/paper.libsonnet') + (import 'parts/data.libsonnet').trecqa
