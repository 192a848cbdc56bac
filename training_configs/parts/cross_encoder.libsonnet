// Our matcher over a pretrained reranker that reads the pair as one text, to add to any data set's config.
local name = 'cross-encoder/ms-marco-MiniLM-L6-v2';
local reader = {
  tokenizer: { type: 'bimpm_allennlp.WordTokenizer', language: 'en' },
  must_fit: name,
  token_indexers: { tokens: { type: 'pretrained_transformer_mismatched', model_name: name } },
};

{
  dataset_reader+: reader,
  data_loader: { type: 'bimpm_allennlp.PairLoader', batch_size: 32, shuffle: true, keep_groups: true },
  validation_data_loader+: { batch_size: 32 },
  model: {
    type: 'bimpm_allennlp.JointTransformer',
    model_name: name,
    matcher: { num_perspectives: 20, strategies: ['max_pooling', 'attentive', 'max_attentive'] },
    loss: 'listwise',
  },
  trainer+: {
    type: 'bimpm_allennlp.Bfloat16Trainer',
    optimizer: { type: 'adam', lr: 0.0005, parameter_groups: [[['^transformer'], { lr: 2e-5 }]] },
    learning_rate_scheduler: { type: 'slanted_triangular' },
    num_epochs: 2,
    patience: null,
  },
}
