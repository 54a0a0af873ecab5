from .entities import FollowingGroup as FollowingGroup  # MOVED
