"""Text to features."""

from preflearn.preprocessing import TextEmbedder, TextVectorizer

__all__ = ["TextEmbedder", "TextVectorizer"]
