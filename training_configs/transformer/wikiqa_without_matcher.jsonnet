(import 'wikiqa.jsonnet') + { model+: { matcher: null } }
