from . import (
    consensus as consensus,
    datasets as datasets,
    io as io,
    losses as losses,
    metrics as metrics,
    model_selection as model_selection,
    report as report,
    tables as tables,
    text as text,
    torch as torch,
)
from .choice import ChoiceModel as ChoiceModel, OrderedLogit as OrderedLogit
from .clicks import Examination as Examination
from .consensus import (
    BradleyTerry as BradleyTerry,
    DynamicRatings as DynamicRatings,
    Mallows as Mallows,
    PlackettLuce as PlackettLuce,
    Runners as Runners,
)
from .estimators import (
    Committee as Committee,
    InstanceRanker as InstanceRanker,
    LabelRanker as LabelRanker,
    LayeredClassifier as LayeredClassifier,
    MultiLabelClassifier as MultiLabelClassifier,
    ObjectRanker as ObjectRanker,
    OrdinalRegressor as OrdinalRegressor,
    PreferenceClassifier as PreferenceClassifier,
    PreferenceMachine as PreferenceMachine,
    PreferenceRegressor as PreferenceRegressor,
    explain as explain,
)
from .exporters import export as export
from .gp import GPClassifier as GPClassifier, GPLabelRanker as GPLabelRanker, GPObjectRanker as GPObjectRanker
from .persistence import load as load, save as save
from .preferences import Preferences as Preferences, Threshold as Threshold
from .recommenders import Recommender as Recommender
from .relations import (
    NeighborsLabelRanker as NeighborsLabelRanker,
    PairwiseLabelRanker as PairwiseLabelRanker,
    PairwiseObjectRanker as PairwiseObjectRanker,
)
from .risk import Objective as Objective
from .scorers import Trees as Trees
from .tables import design_best_worst as design_best_worst, design_choices as design_choices
from .targets import orderings_from_ranks as orderings_from_ranks, ranks_from_orderings as ranks_from_orderings

__version__: str
