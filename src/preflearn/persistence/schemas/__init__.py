"""What each stored class must consist of."""

from preflearn.persistence.schemas._classes import CLASSES, JOB, Storable, check, check_steps, class_named, storable

__all__ = ["CLASSES", "JOB", "Storable", "check", "check_steps", "class_named", "storable"]
