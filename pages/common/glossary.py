"""Help texts that lead to the glossary."""

from saved_engine.glossary import TERMS


def explain(key: str) -> str:
    """Markdown for a widget's `help=`: the term in plain words, and a link to its entry."""
    return f"{TERMS[key].text} [Glossary](/learn?step=glossary&term={key})"
