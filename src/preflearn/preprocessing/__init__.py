"""Tables and text to features."""

from preflearn.preprocessing._table_encoder import NoFeatureError, RowsWarning, TableEncoder
from preflearn.preprocessing._words import TextVectorizer

__all__ = ["NoFeatureError", "RowsWarning", "TableEncoder", "TextVectorizer"]
