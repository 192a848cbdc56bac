// A more accurate recipe, to add to the paper's settings.
local matcher = {
  num_perspectives: 20,
  plain_cosine: true,
  share_sides: true,
  strategies: ['max_pooling', { type: 'soft_alignment', hidden_size: 100 }],
};

{
  model+: {
    embedder+: { character_encoder: null },
    word_matcher: matcher,
    matcher: matcher,
    aggregator: {
      type: 'bimpm_allennlp.MeanOfStates',
      encoder: { type: 'bimpm_allennlp.LstmEncoder', hidden_size: 100 },
      with_maximum: true,
    },
    dropout: 0.3,
    dropout_before_matching: false,  // It would lower every cosine, but only in training.
  },
  trainer+: {
    optimizer+: { lr: 0.002 },
    learning_rate_scheduler: { type: 'slanted_triangular', cut_frac: 0.1 },
    num_epochs: 8,
    patience: null,  // The last epochs, at a low rate, are usually the best.
  },
}
