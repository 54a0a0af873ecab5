from .workspace import collection_digest, model_digest, text_digest  # noqa: F401  # MOVED
