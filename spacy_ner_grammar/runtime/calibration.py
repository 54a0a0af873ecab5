from .learned import Calibration as Calibration  # MOVED
