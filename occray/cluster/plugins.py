"""Taking the user's own backbones, heads and occlusions to Ray's workers."""

import sys

from ray import cloudpickle

from occray.registry import UserParts, user_parts


def portable_user_parts() -> UserParts:
    """From here on their modules travel by value, so that no node needs a copy of the files."""
    for factory in user_parts.values():
        if module := sys.modules.get(getattr(factory, "func", factory).__module__):
            cloudpickle.register_pickle_by_value(module)
    return dict(user_parts)
