"""From Docs to tensors, the Thinc adapter, and the registered architectures."""
