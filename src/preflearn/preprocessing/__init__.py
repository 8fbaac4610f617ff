"""Tables and text to features."""

from preflearn.preprocessing._embeddings import TextEmbedder
from preflearn.preprocessing._matching import WordMatcher
from preflearn.preprocessing._scaling import SMALLEST_GAP
from preflearn.preprocessing._table_encoder import MAX_CATEGORIES, NoFeatureError, TableEncoder, folded_categories
from preflearn.preprocessing._text_features import TextFeatures
from preflearn.preprocessing._usual_values import UsualValues
from preflearn.preprocessing._warnings import RowsWarning
from preflearn.preprocessing._words import TextVectorizer

__all__ = [
    "MAX_CATEGORIES",
    "SMALLEST_GAP",
    "NoFeatureError",
    "RowsWarning",
    "TableEncoder",
    "TextEmbedder",
    "TextFeatures",
    "TextVectorizer",
    "UsualValues",
    "WordMatcher",
    "folded_categories",
]
