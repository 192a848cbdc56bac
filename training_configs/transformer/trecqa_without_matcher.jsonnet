(import 'trecqa.jsonnet') + { model+: { matcher: null } }
