// A small model on the bundled sample. It needs no download: every word's vector is from its spelling.
(import 'parts/paper.libsonnet') + {
  train_data_path: 'fixtures/sample/train.tsv',
  validation_data_path: 'fixtures/sample/dev.tsv',
  data_loader+: { batch_size: 32 },
  model+: {
    embedder+: { pretrained_file: null, embedding_dim: 100, character_encoder: null },
    encoder+: { hidden_size: 50 },
    word_matcher: { num_perspectives: 5 },
    matcher+: { num_perspectives: 5 },
    aggregator+: { hidden_size: 50 },
    dropout: 0.2,
  },
  trainer+: { num_epochs: 5 },
}
