"""Text to features."""

from preflearn.preprocessing import TextVectorizer

__all__ = ["TextVectorizer"]
