(import 'trecqa_with_matcher.jsonnet') + { model+: { matcher: null } }
