"""The tasks, by the name that a card gives them."""

from auditor.tasks.base import Task
from auditor.tasks.binary import Binary
from auditor.tasks.forecast import Forecast
from auditor.tasks.multiclass import Multiclass
from auditor.tasks.ranking import Ranking
from auditor.tasks.regression import Regression

TASKS: dict[str, type[Task]] = {task.name: task for task in (Binary, Multiclass, Regression, Forecast, Ranking)}
