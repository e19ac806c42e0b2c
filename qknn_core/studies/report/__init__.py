"""Results as text and as HTML. Only `text` is imported without Matplotlib and Jinja2."""
