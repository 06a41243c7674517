"""Recognises a `docs/` folder that is built into a site, where our files must not go."""

from collections.abc import Callable

_SIGNS = (
    # Nearly every generator, and GitHub Pages, starts from an index.
    *("docs/index.md", "docs/index.mdx", "docs/index.rst", "docs/index.html", "docs/CNAME"),
    # Sphinx
    *("docs/conf.py", "docs/source/conf.py", ".readthedocs.yaml", ".readthedocs.yml"),
    # MkDocs and Zensical
    *("mkdocs.yml", "mkdocs.yaml", "docs/mkdocs.yml", "zensical.toml"),
    # Docusaurus
    *("docusaurus.config.js", "docusaurus.config.ts", "docusaurus.config.mjs"),
    *("website/docusaurus.config.js", "website/docusaurus.config.ts"),
    *("docs/docusaurus.config.js", "docs/docusaurus.config.ts"),
    # Jekyll, Jupyter Book and Quarto
    *("_config.yml", "docs/_config.yml", "docs/.nojekyll", "_quarto.yml", "docs/_quarto.yml"),
    # VitePress, VuePress, and any other site with a package of its own
    *("docs/.vitepress", "docs/.vuepress", "docs/package.json"),
    # mdBook, GitBook, Hugo, Mintlify, Antora, DocFX and Documenter
    *("book.toml", "docs/book.toml", "docs/SUMMARY.md", ".gitbook.yaml", "docs/hugo.toml"),
    *("docs/hugo.yaml", "docs/config.toml", "docs/docs.json", "docs/mint.json"),
    *("docs/antora.yml", "docs/docfx.json", "docs/make.jl"),
)


def is_published(exists: Callable[[str], object]) -> bool:
    """Look for a site generator's files. `exists` gets each path from the project's root."""
    return any(exists(path) for path in _SIGNS)
