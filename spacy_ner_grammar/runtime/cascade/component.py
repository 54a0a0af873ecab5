from ..candidates import find_candidates  # MOVED
from ..cascading import DEFAULT_CONFIG as DEFAULT_CONFIG  # MOVED
from ..cascading import FACTORY as FACTORY  # MOVED
from ..cascading import FORMAT_VERSION as FORMAT_VERSION  # MOVED
from ..cascading import SECOND as SECOND  # MOVED
from ..cascading import Cascade as Cascade  # MOVED
from ..cascading import make_cascade as make_cascade  # MOVED


def candidates_of(nlp, texts, floor):  # type: ignore[no-untyped-def]  # MOVED
    return [found for _, found in find_candidates(nlp, texts, floor=floor, earlier=False)]
