// Your own CSV, TSV or JSON Lines file of pairs:
//   allennlp train training_configs/custom.jsonnet -s run -o '{train_data_path: "pairs.csv"}'
// With no validation_data_path, a tenth of the file is held out.
(import 'parts/paper.libsonnet') + {
  type: 'bimpm_allennlp.TrainWithHoldOut',
  train_data_path: null,
  validation_data_path: null,
  data_loader+: { batch_size: 32 },
  // A small file has too few examples for the context layer alone to learn that equal words match.
  model+: { word_matcher: { num_perspectives: 10, plain_cosine: true } },
  trainer+: { num_epochs: 20, patience: 4 },
}
