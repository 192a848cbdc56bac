(import '../trecqa.jsonnet') + (import '../parts/strong.libsonnet') + {
  data_loader+: { keep_groups: true, max_per_label: 4 },
  model+: { loss: 'listwise' },
}
