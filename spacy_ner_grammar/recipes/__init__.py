"""Jobs that train several models and put them to use."""
