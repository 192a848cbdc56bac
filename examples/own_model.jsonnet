(import '../training_configs/demo.jsonnet') + {
  local embedder = super.model.embedder,
  model: {
    type: 'word_overlap',
    embedder: embedder,
    matcher: {
      input_dim: embedder.embedding_dim,
      num_perspectives: 4,
      bidirectional: false,
      strategies: ['max_pooling', 'softmax_attentive'],
    },
  },
  trainer+: { num_epochs: 1, optimizer+: { lr: 0.03 } },
}
