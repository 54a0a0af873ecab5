"""Writers of annotated text, one a format."""
