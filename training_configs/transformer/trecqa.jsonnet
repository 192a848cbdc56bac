// Of the two forms, the one that wins on dev.
import 'trecqa_without_matcher.jsonnet'
