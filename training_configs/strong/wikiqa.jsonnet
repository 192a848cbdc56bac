(import '../wikiqa.jsonnet') + (import '../parts/strong.libsonnet') + {
  data_loader+: { keep_groups: true },
  model+: { loss: 'listwise' },
}
