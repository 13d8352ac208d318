"""Scripts for maintainers: they write `signatures.tsv` and `docs/api.md`. Migrating never runs them."""
