(import 'wikiqa_with_matcher.jsonnet') + { model+: { matcher: null } }
