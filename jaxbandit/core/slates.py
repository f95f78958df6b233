from jaxbandit.protocols import *  # noqa: F403
