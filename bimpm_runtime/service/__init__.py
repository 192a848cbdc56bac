"""A model's verbs over HTTP. It needs the `serve` extra."""
