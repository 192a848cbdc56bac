// Of the two forms, the one that wins on dev.
import 'wikiqa_without_matcher.jsonnet'
