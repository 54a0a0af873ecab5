"""All that an exported pipeline needs, and no torch: windows, features, decoding and writing spans."""
