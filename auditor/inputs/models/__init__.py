"""Models of any format behind one interface. Each library is imported only when a model needs it."""

from auditor.inputs.models.loading import adapt, load_model
from auditor.inputs.models.model import Model

__all__ = ["Model", "adapt", "load_model"]
