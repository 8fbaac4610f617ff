"""Tables and text to features."""

from preflearn.preprocessing._table_encoder import MAX_CATEGORIES, NoFeatureError, RowsWarning, TableEncoder
from preflearn.preprocessing._words import TextVectorizer

__all__ = ["MAX_CATEGORIES", "NoFeatureError", "RowsWarning", "TableEncoder", "TextVectorizer"]
