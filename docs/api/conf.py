"""The API reference, which `make docs` builds from the docstrings."""

import nearkin

project, release = "nearkin", nearkin.__version__
extensions = ["sphinx.ext.autodoc", "numpydoc"]
default_role = "code"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"
numpydoc_show_class_members = False
html_theme_options = {"page_width": "75rem", "sidebar_width": "18rem"}


def _skip_inherited(app, what, name, obj, skip, options):
    """What every estimator has from scikit-learn is in its own reference."""
    return skip or str(getattr(obj, "__module__", "")).startswith("sklearn")


def setup(app):
    app.connect("autodoc-skip-member", _skip_inherited)
