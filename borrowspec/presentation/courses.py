"""The decisions at a look in words. The JSON's `stop` would be misread, since a trial also stops for success."""

COURSES = {"go": "stop for success", "stop": "stop for futility", "continue": "continue"}
"""What each decision tells the trial to do."""
REASONS_TO_STOP = {"go": "success", "stop": "futility", "continue": "continue"}
"""The same for the narrow cells of a map."""
