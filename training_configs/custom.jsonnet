// Your own file of pairs, in any format of docs/data.md: the matcher over a small frozen encoder.
//   allennlp train training_configs/custom.jsonnet -s run -o '{train_data_path: "pairs.csv"}'
// With no validation_data_path, a tenth of the file is held out.
(import 'custom_words.jsonnet') + {
  dataset_reader+: { tokenizer: { type: 'bimpm_allennlp.PieceTokenizer' } },
  data_loader+: { type: 'bimpm_allennlp.AugmentedLoader', typos: 0.4, negatives: 0.15 },
  validation_data_loader+: { batch_size: 64 },
  model: {
    type: 'bimpm_allennlp.BiMPMFromCosine',
    embedder: { type: 'bimpm_allennlp.EncoderStates', model_name: 'sentence-transformers/all-MiniLM-L6-v2' },
    num_context_layers: 0,
    word_matcher: {
      num_perspectives: 10,
      plain_cosine: true,
      share_sides: true,
      strategies: ['max_pooling', { type: 'soft_alignment', hidden_size: 64 }],
    },
    aggregator: {
      type: 'bimpm_allennlp.MeanOfStates',
      encoder: { type: 'bimpm_allennlp.LstmEncoder', hidden_size: 64 },
      with_maximum: true,
    },
    symmetric: 'auto',
    dropout: 0.2,
    dropout_before_matching: false,
  },
  trainer+: {
    num_epochs: 5,
    callbacks: [{ type: 'bimpm_allennlp.ChooseThreshold', always_calibrate: true }],
  },
}
