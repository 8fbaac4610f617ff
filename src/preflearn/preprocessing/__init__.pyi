from ._categories import folded_categories as folded_categories
from ._embeddings import TextEmbedder as TextEmbedder
from ._matching import WordMatcher as WordMatcher
from ._reranker import Reranker as Reranker
from ._scaling import SMALLEST_MISSING_MARK as SMALLEST_MISSING_MARK
from ._table_encoder import NoFeatureError as NoFeatureError, TableEncoder as TableEncoder
from ._text_features import TextFeatures as TextFeatures
from ._usual_values import UsualValues as UsualValues
from ._words import TextVectorizer as TextVectorizer
