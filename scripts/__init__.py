"""What project.yml runs. None of this is in the wheel."""
