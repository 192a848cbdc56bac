// Each benchmark's reader and public addresses, to add to any model's settings.
local reader(name) = { dataset_reader+: { type: 'bimpm_allennlp.' + name } };
local files(pattern, train='train', dev='dev') = {
  train_data_path: pattern % train,
  validation_data_path: pattern % dev,
};
local trecqa = 'http://cs.jhu.edu/~xuchen/packages/jacana-qa-naacl2013-data-results.tar.bz2!jacana-qa-naacl2013-data-results/%s';

{
  quora: reader('QuoraReader') + files('https://allennlp.s3.amazonaws.com/datasets/quora-question-paraphrase/%s.tsv'),
  snli: reader('SnliReader') + files('https://nlp.stanford.edu/projects/snli/snli_1.0.zip!snli_1.0/snli_1.0_%s.jsonl'),
  wikiqa: reader('WikiQaReader') + files('https://download.microsoft.com/download/E/5/f/E5FCFCEE-7005-4814-853D-DAA7C66507E0/WikiQACorpus.zip!WikiQACorpus/WikiQA-%s.tsv'),
  // Trains on all of TRAIN-ALL and evaluates on the clean version.
  trecqa: reader('TrecQaReader') + files(trecqa, 'train2393.cleanup.xml.gz', 'dev-less-than-40.manual-edit.xml') + {
    dataset_reader+: { questions: 'all' },
    validation_dataset_reader: self.dataset_reader { questions: 'clean' },
  },
}
