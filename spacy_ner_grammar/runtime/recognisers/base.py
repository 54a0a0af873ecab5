from ..arrays import Narrow as Narrow  # MOVED
from ..decoding.decoders import DecodingPipe as Recogniser  # noqa: F401  # MOVED
from ..decoding.decoders import Prediction as Prediction  # MOVED
