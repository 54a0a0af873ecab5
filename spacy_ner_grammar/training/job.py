from .options import TrainingOptions as TrainingJob  # noqa: F401  # MOVED
from .run import run_training as train_pipeline  # noqa: F401  # MOVED
