from ._examination import Examination
from ._log import ClickLog
from ._samples import Merged, fingerprints_of, merged, merged_partitions

__all__ = ["ClickLog", "Examination", "Merged", "fingerprints_of", "merged", "merged_partitions"]
